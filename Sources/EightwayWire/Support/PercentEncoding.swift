extension StringProtocol {
  /// For a part of a URL. ASCII letters, digits, `-._` and the characters in `kept` stay as they are.
  package func percentEncoded(keeping kept: String) -> String {
    utf8.map { byte in
      let character = Character(Unicode.Scalar(byte))
      let isPlain = character.isLetter || character.isNumber || "-._".contains(character)
      return byte < 128 && (isPlain || kept.contains(character))
        ? String(character) : "%" + [byte].hex
    }.joined()
  }
}

extension StringProtocol {
  /// A `%` without two hexadecimal digits stays as it is.
  package var percentDecoded: String {
    let parts = utf8.split(separator: UInt8(ascii: "%"), omittingEmptySubsequences: false)
    let rest = parts.dropFirst().flatMap { part in
      let byte = [UInt8](hex: String(decoding: part.prefix(2), as: UTF8.self))?.first
      return byte.map { [$0] + part.dropFirst(2) } ?? [UInt8(ascii: "%")] + part
    }
    return String(decoding: parts[0] + rest, as: UTF8.self)
  }
}
