/// A path is bytes, and need not be UTF-8. So that a `String` can hold any, each byte that is not
/// part of a character stands as a scalar at the end of the last private-use plane.
extension Unicode.Scalar {
  private static let firstStandIn: UInt32 = 0x10_FF00

  package init(standingFor byte: UInt8) { self = Self(Self.firstStandIn + UInt32(byte)) ?? "?" }

  package var strayByte: UInt8? {
    value >= Self.firstStandIn + 0x80 ? UInt8(value - Self.firstStandIn) : nil
  }
}

extension String {
  package init(path bytes: some Collection<UInt8>) {
    var (scalars, rest) = (UnicodeScalarView(), bytes[...])
    while let first = rest.first {
      let character = rest.prefix(Swift.max(1, (~first).leadingZeroBitCount))
      if let scalar = String(validating: character, as: UTF8.self)?.unicodeScalars.first,
        scalar.strayByte == nil
      {
        scalars.append(scalar)
        rest = rest.dropFirst(character.count)
      } else {
        scalars.append(Unicode.Scalar(standingFor: first))
        rest = rest.dropFirst()
      }
    }
    self.init(scalars)
  }

  package init(path text: UnsafePointer<CChar>) {
    let count = (0...).first { text[$0] == 0 } ?? 0
    self.init(path: UnsafeRawBufferPointer(start: text, count: count))
  }

  package var pathBytes: [UInt8] {
    unicodeScalars.flatMap { $0.strayByte.map { [$0] } ?? Array($0.utf8) }
  }

  /// As a system call takes it.
  package var cPath: [CChar] { pathBytes.map { CChar(truncatingIfNeeded: $0) } + [0] }

  /// A path as text that others can be sent, with U+FFFD for what is not.
  package var repaired: String { String(decoding: pathBytes, as: UTF8.self) }

  package var fileName: String { (pathParts.last ?? self).repaired }

  /// By its bytes, since an accent would join the slash before it.
  package var isAbsolutePath: Bool { utf8.first == UInt8(ascii: "/") }
}
