/// The ID of a peer or a relay: the first 16 bytes of the SHA-256 of its public key.
package struct NodeID: Hashable, Comparable, Sendable, CustomStringConvertible {
  private let high: UInt64
  private let low: UInt64

  package init(high: UInt64, low: UInt64) {
    self.high = high
    self.low = low
  }

  package init(digest: [UInt8]) {
    high = digest.prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
    low = digest.dropFirst(8).prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
  }

  package init(parsing text: String) throws(Failure) {
    guard text.utf8.count == 32, let bytes = [UInt8](hex: text) else {
      throw Failure(.invalid, "\(text.quoted) is not an ID, which is 32 hexadecimal digits")
    }
    self.init(digest: bytes)
  }

  init(from reader: inout ByteReader) throws(Failure) {
    self.init(high: try reader.fixed64(), low: try reader.fixed64())
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(fixed64: high)
    bytes.append(fixed64: low)
  }

  package var description: String {
    var bytes: [UInt8] = []
    encode(to: &bytes)
    return bytes.hex
  }

  package static func < (lhs: NodeID, rhs: NodeID) -> Bool {
    (lhs.high, lhs.low) < (rhs.high, rhs.low)
  }
}

/// One membership of a peer in one session, from joining to leaving. The ID is part of it, so no peer can claim another's.
package struct Life: Hashable, Sendable {
  package let peer: NodeID
  package let number: UInt64

  package init(peer: NodeID, number: UInt64) {
    self.peer = peer
    self.number = number
  }

  init(from reader: inout ByteReader) throws(Failure) {
    self.init(peer: try NodeID(from: &reader), number: try reader.fixed64())
  }

  func encode(to bytes: inout [UInt8]) {
    peer.encode(to: &bytes)
    bytes.append(fixed64: number)
  }
}
