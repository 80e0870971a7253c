extension Unicode.Scalar {
  /// Whether a terminal or a log reader would act on this instead of showing it.
  package var isControl: Bool {
    switch value {
    case 0..<0x20, 0x7F...0x9F, 0x2028...0x202E, 0x2066...0x2069: true
    default: false
    }
  }

  /// For a scalar that `isControl`.
  package var jsonEscape: String { #"\u"# + [UInt8(value >> 8), UInt8(value & 0xFF)].hex }
}

extension StringProtocol {
  /// The text with line breaks, escape sequences and direction overrides spelled out.
  package var printable: String {
    var result = ""
    for scalar in unicodeScalars {
      switch scalar {
      case "\n": result += "\\n"
      case "\r": result += "\\r"
      case "\t": result += "\\t"
      case _ where scalar.isControl: result += "\\u{\(String(scalar.value, radix: 16))}"
      default: result += scalar.strayByte.map { "\\x" + [$0].hex } ?? String(scalar)
      }
    }
    return result
  }

  /// The text as an error message or a log shows it: printable, short and in quotes.
  package var quoted: String {
    let shown = String(String.UnicodeScalarView(unicodeScalars.prefix(80)))
    let escaped = shown.split(separator: "\"", omittingEmptySubsequences: false).map(\.printable)
    return "\"\(escaped.joined(separator: "\\\""))\(shown.utf8.count < utf8.count ? "…" : "")\""
  }
}
