import EightwayClient
import EightwayWire
import FoundationEssentials

/// The values of an output line. They are written here and not by `JSONEncoder`, which neither
/// keeps fields in order nor escapes all that a terminal would act on.
enum JSONValue {
  case null
  case flag(Bool)
  case number(Int)
  case text(String)
  /// A byte that is not text becomes a lone surrogate, as in Python's `os.fsdecode`.
  case path(String)
  case list([String])
  case map([String: String])

  static func id(_ id: PeerID) -> JSONValue { .text(id.description) }
  static func optional(_ text: String?) -> JSONValue { text.map(Self.text) ?? .null }

  /// Milliseconds since 1970.
  static func time(_ date: Date?) -> JSONValue {
    date.map { .number(Int(($0.timeIntervalSince1970 * 1000).rounded())) } ?? .null
  }

  static func write(object pairs: [(key: String, value: JSONValue)], to output: inout [UInt8]) {
    output.append(UInt8(ascii: "{"))
    for (index, pair) in pairs.enumerated() {
      if index > 0 { output.append(UInt8(ascii: ",")) }
      write(text: pair.key, to: &output)
      output.append(UInt8(ascii: ":"))
      pair.value.write(to: &output)
    }
    output.append(UInt8(ascii: "}"))
  }

  private func write(to output: inout [UInt8]) {
    switch self {
    case .null: output += "null".utf8
    case .flag(let flag): output += String(flag).utf8
    case .number(let number): output += String(number).utf8
    case .text(let text): Self.write(text: text, to: &output)
    case .path(let path): Self.write(text: path, isPath: true, to: &output)
    case .list(let items):
      output.append(UInt8(ascii: "["))
      for (index, item) in items.enumerated() {
        if index > 0 { output.append(UInt8(ascii: ",")) }
        Self.write(text: item, to: &output)
      }
      output.append(UInt8(ascii: "]"))
    case .map(let map):
      let pairs = map.sorted { $0.key < $1.key }.map { (key: $0.key, value: Self.text($0.value)) }
      Self.write(object: pairs, to: &output)
    }
  }

  private static func write(text: String, isPath: Bool = false, to output: inout [UInt8]) {
    output.append(UInt8(ascii: "\""))
    defer { output.append(UInt8(ascii: "\"")) }
    guard text.utf8.contains(where: { $0 < 0x20 || $0 >= 0x7F || $0 == 0x22 || $0 == 0x5C }) else {
      output += text.utf8
      return
    }
    for scalar in text.unicodeScalars {
      switch scalar {
      case "\"", "\\": output += [UInt8(ascii: "\\"), UInt8(ascii: scalar)]
      case "\n": output += #"\n"#.utf8
      case _ where scalar.isControl:
        output += scalar.jsonEscape.utf8
      case _ where isPath && scalar.strayByte != nil:
        output += (#"\udc"# + [scalar.strayByte ?? 0].hex).utf8
      default: output += scalar.utf8
      }
    }
  }
}
