/// A peer's discovery info: a string map small enough for a DNS-SD TXT record.
package struct PeerInfo: Hashable, Sendable {
  /// As on the wire, with the keys in the order of their bytes. As a dictionary, many short pairs
  /// would take thirty times the memory.
  private let encoded: [UInt8]

  package init() { encoded = [0] }

  package init(_ pairs: [String: String]) throws(Failure) {
    var total = 0
    for (key, value) in pairs {
      guard let first = key.utf8.first, !key.utf8.contains(UInt8(ascii: "=")) else {
        throw Failure(.invalid, "the info key \(key.quoted) is empty or has an = in it")
      }
      guard first != UInt8(ascii: "_") else {
        throw Failure(.invalid, "the info key \(key.quoted) starts with _, which is reserved")
      }
      let size = key.utf8.count + 1 + value.utf8.count
      guard size <= Limits.infoPairBytes else {
        throw .tooLarge(
          "the info pair \(key.quoted), as key=value,", bytes: size, limit: Limits.infoPairBytes)
      }
      total += size
    }
    guard total <= Limits.infoBytes else {
      throw .tooLarge("the info, as key=value pairs,", bytes: total, limit: Limits.infoBytes)
    }
    var bytes: [UInt8] = []
    bytes.append(integer: pairs.count)
    for (key, value) in pairs.sorted(by: { $0.key.utf8.lexicographicallyPrecedes($1.key.utf8) }) {
      bytes.append(text: key)
      bytes.append(text: value)
    }
    encoded = bytes
  }

  package var isEmpty: Bool { encoded.count == 1 }
  package var byteCount: Int { encoded.count }
  package var pairs: [String: String] { Dictionary(sorted) { first, _ in first } }

  /// The pairs in the order of their keys' bytes, which every implementation can agree on.
  package var sorted: [(key: String, value: String)] {
    encoded.withUnsafeBytes { bytes in
      var reader = ByteReader(bytes)
      let pairs = try? reader.list(upTo: Limits.infoBytes) { reader throws(Failure) in
        try (key: reader.text(), value: reader.text())
      }
      return pairs ?? []
    }
  }

  init(from reader: inout ByteReader) throws(Failure) {
    var pairs: [String: String] = [:]
    for _ in 0..<(try reader.integer(upTo: Limits.infoBytes / 2)) {
      let key = try reader.text(upTo: Limits.infoPairBytes)
      guard pairs.updateValue(try reader.text(upTo: Limits.infoPairBytes), forKey: key) == nil
      else { throw .violation("the info key \(key.quoted) is repeated") }
    }
    try self.init(pairs)
  }

  func encode(to bytes: inout [UInt8]) { bytes += encoded }
}

/// Info together with what ranks it against other info about the same peer.
package struct VersionedInfo: Hashable, Sendable {
  package enum Source: Int, Sendable {
    case nowhere, advert, stated
  }

  package let source: Source
  package let version: Int
  package let info: PeerInfo

  package static let unknown = VersionedInfo(source: .nowhere, version: 0, info: PeerInfo())

  package init(source: Source, version: Int, info: PeerInfo) {
    self.source = source
    self.version = version
    self.info = info
  }

  /// What a peer states beats any advert, and then the higher version wins. A tie goes to the
  /// newcomer, since adverts need not carry a version at all.
  package func merged(with newcomer: VersionedInfo) -> VersionedInfo {
    (newcomer.source.rawValue, newcomer.version) >= (source.rawValue, version) ? newcomer : self
  }

  /// `source:uint version:uint count:uint (key:text value:text)*`
  init(from reader: inout ByteReader) throws(Failure) {
    guard let source = Source(rawValue: try reader.integer()) else {
      throw .violation("info has an unknown source")
    }
    self.init(source: source, version: try reader.integer(), info: try PeerInfo(from: &reader))
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: source.rawValue)
    bytes.append(integer: version)
    info.encode(to: &bytes)
  }
}
