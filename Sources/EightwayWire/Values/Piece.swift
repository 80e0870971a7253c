/// Part of something larger: of a message from end to end, or of a batch over one hop.
///
/// `offset:uint total:uint bytes:bytes`
package struct Piece: Hashable, Sendable {
  package let offset: Int
  package let total: Int
  package let bytes: [UInt8]

  package init(of whole: UnsafeRawBufferPointer, at offset: Int, count: Int) {
    (self.offset, total) = (offset, whole.count)
    bytes = [UInt8](UnsafeRawBufferPointer(rebasing: whole[offset..<min(total, offset + count)]))
  }

  package init(of whole: [UInt8], at offset: Int, count: Int) {
    self = whole.withUnsafeBytes { Piece(of: $0, at: offset, count: count) }
  }

  /// From a message of a batch of pieces. Nil if it is malformed.
  package init?(_ message: UnsafeRawBufferPointer) {
    var reader = ByteReader(message)
    guard let piece = try? Piece(from: &reader), piece.total <= Limits.messageBytes else {
      return nil
    }
    self = piece
  }

  init(from reader: inout ByteReader) throws(Failure) {
    (offset, total) = try (reader.integer(), reader.integer(upTo: Limits.batchBytes))
    bytes = try reader.data(upTo: total)
    guard !bytes.isEmpty, end <= total else { throw .violation("a piece lies outside its whole") }
  }

  package var end: Int { offset + bytes.count }
  package var isLast: Bool { end == total }

  /// As a message of a batch of pieces.
  package var message: [UInt8] {
    var message: [UInt8] = []
    message.reserveCapacity(bytes.count + 12)
    encodeHeader(to: &message)
    message.append(data: bytes)
    return message
  }

  /// Whether that message ends a whole one. It copies nothing, since a relay asks it of each.
  static func isLast(_ message: UnsafeRawBufferPointer) -> Bool {
    var reader = ByteReader(message)
    guard let offset = try? reader.integer(), let total = try? reader.integer() else {
      return false
    }
    return (try? reader.integer()) == total - offset
  }

  func encodeHeader(to bytes: inout [UInt8]) {
    bytes.append(integer: offset)
    bytes.append(integer: total)
  }
}

/// Puts pieces together. It grows with what has come, not with what was announced.
package struct Reassembly: Sendable {
  private var bytes: [UInt8] = []
  private var total = 0

  package init() {}

  package var count: Int { bytes.count }

  /// Returns the whole once it has it. A first piece starts over, and any other that does not
  /// follow on ends what had been gathered.
  package mutating func add(_ piece: Piece) -> [UInt8]? {
    if piece.offset == 0 {
      (bytes, total) = (piece.bytes, piece.total)
    } else if piece.offset == bytes.count, piece.total == total {
      bytes += piece.bytes
    } else {
      bytes = []
      return nil
    }
    return piece.isLast ? exchange(&bytes, with: []) : nil
  }
}
