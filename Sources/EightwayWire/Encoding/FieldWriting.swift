/// The writing side of `ByteReader`.
extension [UInt8] {
  mutating func append(integer: Int) { forEachByte(of: integer) { append($0) } }

  mutating func append(flag: Bool) { append(flag ? 1 : 0) }

  mutating func append(fixed64 value: UInt64) {
    Swift.withUnsafeBytes(of: value.bigEndian) { append(contentsOf: $0) }
  }

  mutating func append(data: [UInt8]) {
    append(integer: data.count)
    append(contentsOf: data)
  }

  mutating func append(text: String) {
    append(integer: text.utf8.count)
    append(contentsOf: text.utf8)
  }

  mutating func append(failure: Failure) {
    append(text: failure.reason.description)
    // Cutting a scalar in half adds a replacement character, which still fits the field's 1,024.
    append(text: String(decoding: failure.message.utf8.prefix(1000), as: UTF8.self))
  }
}

/// LEB128.
@inlinable @inline(__always)
func forEachByte(of integer: Int, _ body: (UInt8) -> Void) {
  var rest = UInt(integer)
  while rest >= 0x80 {
    body(UInt8(truncatingIfNeeded: rest) | 0x80)
    rest >>= 7
  }
  body(UInt8(truncatingIfNeeded: rest))
}
