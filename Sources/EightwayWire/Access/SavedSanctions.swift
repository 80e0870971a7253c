/// A box's bans and mutes, as it keeps them on its disk.
///
/// As text: `ews1-`, and in hexadecimal `[service:text [sanction]]` and the first 8 bytes of its SHA-256.
package struct SavedSanctions: Sendable {
  private static let prefix = "ews1-"

  package let lists: [(service: ServiceType, sanctions: [Sanction])]

  package init(_ lists: [(service: ServiceType, sanctions: [Sanction])]) { self.lists = lists }

  /// Throws `version` for a later format, and `damaged` for anything else that it cannot read.
  package init(parsing text: String, using cryptography: any Cryptography) throws(Failure) {
    let text = text.prefix { !$0.isWhitespace }
    guard text.hasPrefix(Self.prefix) || !text.hasPrefix("ews") || !text.prefix(6).contains("-")
    else {
      throw Failure(.version, "it is of a later version")
    }
    guard text.hasPrefix(Self.prefix), let all = [UInt8](hex: text.dropFirst(Self.prefix.count)),
      case let bytes = Array(all.dropLast(8)),
      cryptography.sha256(bytes).starts(with: all.suffix(8)),
      let lists = try? ByteReader.read(bytes, Self.lists(from:))
    else { throw Failure(.damaged, "it is not as it was written") }
    self.lists = lists
  }

  package func text(using cryptography: any Cryptography) -> String {
    var bytes: [UInt8] = []
    bytes.append(integer: lists.count)
    for (service, sanctions) in lists {
      bytes.append(text: service.description)
      bytes += Sanction.encode(sanctions, isWhole: true)
    }
    return Self.prefix + (bytes + cryptography.sha256(bytes).prefix(8)).hex + "\n"
  }

  private static func lists(from reader: inout ByteReader) throws(Failure)
    -> [(service: ServiceType, sanctions: [Sanction])]
  {
    try reader.list(upTo: 65_536) { r throws(Failure) in
      try (ServiceType(r.text()), Sanction.list(from: &r, isWhole: true))
    }
  }
}
