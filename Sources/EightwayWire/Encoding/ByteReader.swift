/// Reads the protocol's field types from borrowed bytes, checking every bound.
package struct ByteReader {
  private static let cutShort = Failure.violation("a frame ends in the middle of a field")

  private let bytes: UnsafeRawBufferPointer
  private var offset = 0

  /// Where copies get their memory. It outlives the reader, as the bytes do.
  let pool: Unmanaged<BufferPool>?

  package init(_ bytes: UnsafeRawBufferPointer, pool: BufferPool? = nil) {
    (self.bytes, self.pool) = (bytes, pool.map(Unmanaged.passUnretained))
  }

  /// A reader of other bytes, with the same pool.
  init(_ bytes: UnsafeRawBufferPointer, like other: ByteReader) {
    (self.bytes, pool) = (bytes, other.pool)
  }

  func copy(_ slice: UnsafeRawBufferPointer) -> [UInt8] {
    guard var array = pool?.takeUnretainedValue().take(slice.count) else { return [UInt8](slice) }
    array.append(contentsOf: slice)
    return array
  }

  package var remaining: Int { bytes.count - offset }

  /// The next `count` bytes, or as many as there are.
  mutating func take(atMost count: Int) -> UnsafeRawBufferPointer {
    let end = offset + min(count, remaining)
    defer { offset = end }
    return UnsafeRawBufferPointer(rebasing: bytes[offset..<end])
  }

  mutating func take(_ count: Int) throws(Failure) -> UnsafeRawBufferPointer {
    guard count <= remaining else { throw Self.cutShort }
    return take(atMost: count)
  }

  mutating func byte() throws(Failure) -> UInt8 { try take(1)[0] }

  mutating func fixed64() throws(Failure) -> UInt64 {
    UInt64(bigEndian: try take(8).loadUnaligned(as: UInt64.self))
  }

  /// LEB128, in at most 8 bytes.
  mutating func integer(upTo limit: Int = Limits.integer) throws(Failure) -> Int {
    var value = 0
    var shift = 0
    while shift < 56 {
      guard offset < bytes.count else { throw Self.cutShort }
      let byte = bytes[exchange(&offset, with: offset &+ 1)]
      value |= Int(byte & 0x7F) &<< shift
      if byte < 0x80 {
        guard value <= limit else {
          throw .violation("a field is \(value), over its limit of \(limit)")
        }
        return value
      }
      shift += 7
    }
    throw .violation("an integer is longer than 8 bytes")
  }

  mutating func flag() throws(Failure) -> Bool { try integer(upTo: 1) == 1 }

  mutating func slice(upTo limit: Int) throws(Failure) -> UnsafeRawBufferPointer {
    try take(integer(upTo: limit))
  }

  mutating func data(upTo limit: Int) throws(Failure) -> [UInt8] {
    [UInt8](try slice(upTo: limit))
  }

  mutating func text(upTo limit: Int = 1024) throws(Failure) -> String {
    let bytes = try slice(upTo: limit).assumingMemoryBound(to: UInt8.self)
    if bytes.isEmpty { return "" }
    guard let text = String(validating: bytes, as: UTF8.self) else {
      throw .violation("text is not UTF-8")
    }
    return text
  }

  /// A label, where empty text stands for none.
  mutating func optionalLabel() throws(Failure) -> Label? {
    let text = try text()
    return text.isEmpty ? nil : try Label(text)
  }

  mutating func reason() throws(Failure) -> Reason { Reason(try text(upTo: 63).printable) }

  /// A failure told by the other side, made safe to show.
  mutating func failure() throws(Failure) -> Failure {
    Failure(try reason(), try text().printable)
  }

  mutating func list<Element>(
    upTo limit: Int, _ element: (inout ByteReader) throws(Failure) -> Element
  ) throws(Failure) -> [Element] {
    var elements: [Element] = []
    for _ in 0..<(try integer(upTo: limit)) { elements.append(try element(&self)) }
    return elements
  }
}
