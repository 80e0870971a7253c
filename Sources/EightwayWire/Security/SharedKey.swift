/// The shared secret of a closed service, or of links. It never shows itself when printed or reflected.
package struct SharedKey: Hashable, Sendable, CustomStringConvertible, CustomReflectable {
  /// Tells a key from a password or an identity, and versions the format.
  private static let prefix = "ewk1-"
  static let length = 32

  let bytes: [UInt8]

  init(bytes: [UInt8]) { self.bytes = bytes }

  package init(using generator: inout some RandomNumberGenerator) {
    bytes = generator.bytes(Self.length)
  }

  package init(parsing text: String) throws(Failure) {
    let words = text.split(whereSeparator: \.isWhitespace)
    guard words.first?.hasPrefix(Credential.passPrefix) != true else {
      throw Failure(.invalid, "this is a pass, but the key itself is needed here")
    }
    guard words.count == 1, words[0].hasPrefix(Self.prefix),
      let bytes = [UInt8](hex: words[0].dropFirst(Self.prefix.count)), bytes.count == Self.length
    else {
      throw Failure(
        .invalid,
        "this is not a key (\(Self.prefix) and 64 hexadecimal digits); "
          + "make one with `eightway keygen`, or give a pass with nothing beside it")
    }
    self.bytes = bytes
  }

  /// Shows those who have the key that `subject` comes from someone who has it too.
  package func tag(for subject: String, using cryptography: any Cryptography) -> [UInt8] {
    var message: [UInt8] = []
    message.append(text: "eightway tag")
    message.append(text: subject)
    return Array(cryptography.hmacSHA256(message, key: bytes).prefix(16))
  }

  /// For a message that quotes what a user wrote, who may have put a key or a pass where its file belongs.
  package static func redacting(_ text: String) -> String {
    [prefix: "key", Credential.passPrefix: "pass"].reduce(text) { text, kind in
      let parts = text.split(separator: kind.key, omittingEmptySubsequences: false)
      return parts.dropFirst().reduce(String(parts.first ?? "")) { text, part in
        text + kind.key + (part.first?.isHexDigit == true ? "(a \(kind.value), not shown)" : "")
          + part.drop(while: \.isHexDigit)
      }
    }
  }

  /// The secret itself, as a key file holds it.
  package var revealed: String { Self.prefix + bytes.hex }

  package var description: String { "(service key)" }
  package var customMirror: Mirror { Mirror(self, children: []) }
}
