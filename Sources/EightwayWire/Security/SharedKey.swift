/// The shared secret of a closed service. It never shows itself when printed or reflected.
package struct SharedKey: Hashable, Sendable, CustomStringConvertible, CustomReflectable {
  /// Tells a key from a password or an identity, and versions the format.
  private static let prefix = "ewk1-"
  private static let length = 32

  let bytes: [UInt8]

  package init(using generator: inout some RandomNumberGenerator) {
    bytes = generator.bytes(Self.length)
  }

  package init(parsing text: String) throws(Failure) {
    let words = text.split(whereSeparator: \.isWhitespace)
    guard words.count == 1, words[0].hasPrefix(Self.prefix),
      let bytes = [UInt8](hex: words[0].dropFirst(Self.prefix.count)), bytes.count == Self.length
    else {
      throw Failure(
        .invalid,
        "this is not a service key (\(Self.prefix) and 64 hexadecimal digits); "
          + "make one with `eightway keygen`")
    }
    self.bytes = bytes
  }

  /// The secret itself, as a key file holds it.
  package var revealed: String { Self.prefix + bytes.hex }

  package var description: String { "(service key)" }
  package var customMirror: Mirror { Mirror(self, children: []) }
}
