/// A MultipeerConnectivity service type, such as `chat-app`, folded to lower case.
package struct ServiceType: Hashable, Sendable, CustomStringConvertible {
  package let description: String

  package init(_ text: String) throws(Failure) {
    // By bytes, since every stored record that is read names its service.
    var (previous, hasLetter) = (UInt8(ascii: "-"), false)
    let isWellFormed = text.utf8.allSatisfy { byte in
      defer { previous = byte }
      switch Unicode.Scalar(byte) {
      case "a"..."z", "A"..."Z": hasLetter = true
      case "0"..."9": break
      default: return byte == UInt8(ascii: "-") && byte != previous
      }
      return true
    }
    guard text.utf8.count <= 15, isWellFormed, hasLetter, previous != UInt8(ascii: "-") else {
      throw Failure(
        .invalid,
        "\(text.quoted) is not a service type: use 1 to 15 ASCII letters, digits and hyphens, "
          + "with at least one letter and no leading, trailing or doubled hyphen")
    }
    description = text.lowercased()
  }
}

/// The name of a session or a mesh.
package struct Label: Hashable, Sendable, CustomStringConvertible {
  package let description: String

  package static let lobby = Label(valid: "lobby")

  package init(_ text: String) throws(Failure) {
    try DisplayName.checkLength(of: text, "a session or mesh name")
    guard !text.unicodeScalars.contains(where: { $0 == "/" || $0 == "*" || $0.isControl }) else {
      throw Failure(
        .invalid, "\(text.quoted) cannot name a session or mesh: it has /, * or a control character"
      )
    }
    description = text
  }

  /// The session of a join or a record, where the reserved names are allowed too.
  init(session text: String) throws(Failure) {
    let label = Label(valid: text)
    guard label.isNearby || label.isPrivate else {
      try self.init(text)
      return
    }
    _ = try Label(String(text.unicodeScalars.dropFirst()))
    self = label
  }

  /// Advertisers and browsers sit in these two sessions, and each sees only the other.
  package static let advertising = Label(valid: "*advertising")
  package static let browsing = Label(valid: "*browsing")
  /// What a peer calls any private session. Relays add to it, to tell them apart.
  package static let unnamed = Label(valid: "*private")

  package var isReserved: Bool { description.utf8.first == UInt8(ascii: "*") }
  package var isNearby: Bool { isReserved && (self == .advertising || self == .browsing) }
  package var isPrivate: Bool { description.utf8.starts(with: Self.unnamed.description.utf8) }

  /// For names that the program itself composes.
  package init(valid text: String) { description = text }
}

/// What a peer or a relay is called. It may be any text, so show it only as `printable`.
package struct DisplayName: Hashable, Sendable {
  package let text: String

  package init(_ text: String) throws(Failure) {
    try Self.checkLength(of: text, "a name")
    self.text = text
  }

  /// As much of `text` as fits, for names that come from the system.
  package init(shortening text: String) {
    var text = text.prefix(Limits.nameBytes)
    while text.utf8.count > Limits.nameBytes { text.removeLast() }
    self.text = text.isEmpty ? "eightway" : String(text)
  }

  fileprivate static func checkLength(of text: String, _ what: String) throws(Failure) {
    guard !text.isEmpty else { throw Failure(.invalid, "\(what) cannot be empty") }
    guard text.utf8.count <= Limits.nameBytes else {
      throw .tooLarge(what, bytes: text.utf8.count, limit: Limits.nameBytes)
    }
  }
}

/// A session, named in full.
package struct SessionID: Hashable, Sendable, CustomStringConvertible {
  package let service: ServiceType
  package let name: Label

  package init(service: ServiceType, name: Label) {
    self.service = service
    self.name = name
  }

  package var description: String { "\(service)/\(name)" }
}

/// What a peer asks to join: `SERVICE[/SESSION[/MESH]]`.
package struct JoinPath: Hashable, Sendable {
  package let session: SessionID
  package let mesh: Label?

  package init(_ name: Label, of service: ServiceType) {
    (session, mesh) = (SessionID(service: service, name: name), nil)
  }

  package init(_ text: String) throws(Failure) {
    let parts = text.pathParts
    guard parts.count <= 3 else {
      throw Failure(.invalid, "\(text.quoted) has too many parts for SERVICE[/SESSION[/MESH]]")
    }
    session = SessionID(
      service: try ServiceType(parts[0]), name: parts.count > 1 ? try Label(parts[1]) : .lobby)
    mesh = parts.count > 2 ? try Label(parts[2]) : nil
  }
}

extension String {
  /// The text between slashes; always at least one part.
  package var pathParts: [String] {
    unicodeScalars.split(separator: "/", omittingEmptySubsequences: false).map { String($0) }
  }
}
