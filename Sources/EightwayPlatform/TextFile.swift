import EightwayWire

/// Configs and keys as text, however an editor saved them.
package enum TextFile {
  /// A file that was read, but is not text.
  package struct Undecodable: Error {
    package let line: Int
  }

  package static func text(at path: String, limit: Int) throws(Failure) -> String {
    let bytes = try FileSystem.bytes(at: path, limit: limit)
    guard let text = try? decode(bytes) else {
      throw Failure(.invalid, "\(path.printable) is not a text file")
    }
    return text
  }

  /// Takes UTF-8 or UTF-16, with or without a byte order mark, and any style of line ending.
  package static func decode(_ bytes: [UInt8]) throws(Undecodable) -> String {
    let head = Array(bytes.prefix(2))
    let isBigEndian = head == [0xFE, 0xFF] || head.first == 0
    guard isBigEndian || head == [0xFF, 0xFE] || head.last == 0 else {
      return try decode(bytes, as: UTF8.self)
    }
    let units = stride(from: 0, to: bytes.count, by: 2).map { index -> UInt16 in
      guard index + 1 < bytes.count else { return 0xDC00 }  // Half a unit: make it invalid.
      let unit = UInt16(bytes[index]) << 8 | UInt16(bytes[index + 1])
      return isBigEndian ? unit : unit.byteSwapped
    }
    return try decode(units, as: UTF16.self)
  }

  private static func decode<Codec: UnicodeCodec>(
    _ units: [Codec.CodeUnit], as codec: Codec.Type
  ) throws(Undecodable) -> String {
    var (decoder, input) = (Codec(), units.makeIterator())
    var text = String.UnicodeScalarView()
    var previous: Unicode.Scalar?
    while true {
      switch decoder.decode(&input) {
      case .emptyInput: return String(text)
      case .error: throw Undecodable(line: 1 + text.count { $0 == "\n" })
      case .scalarValue(let scalar):
        let isSkipped = scalar == "\n" ? previous == "\r" : scalar == "\u{FEFF}" && text.isEmpty
        if !isSkipped { text.append(scalar == "\r" ? "\n" : scalar) }
        previous = scalar
      }
    }
  }
}
