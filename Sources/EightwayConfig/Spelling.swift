import EightwayWire

/// The ways in which people write truth values, numbers, times and sizes.
package enum Spelling {
  package static func flag(_ text: String) -> Bool? {
    switch text.trimmed.lowercased() {
    case "true", "yes", "on", "y": true
    case "false", "no", "off", "n": false
    default: nil
    }
  }

  /// `10000`, `10_000`, `10,000` or `10000.0`. Not `10.000`, which has two readings.
  package static func integer(_ text: String) -> Int? {
    var text = text.trimmed
    if text.hasSuffix(".0") { text.removeLast(2) }
    let groups = text.split(omittingEmptySubsequences: false) {
      "_,".contains($0) || $0.isWhitespace
    }
    return groups.dropFirst().allSatisfy { $0.count == 3 } ? Int(groups.joined()) : nil
  }

  /// `30`, `0.5`, or either with `unit` after it.
  package static func number(_ text: String, unit: String) -> Double? {
    let text = text.lowercased().trimmed
    let bare = String(text.dropLast(text.hasSuffix(unit) ? unit.count : 0)).trimmed
    return integer(bare).map(Double.init) ?? Double(bare)
  }

  /// `500ms`, `30s`, `1.5 min` or `1m30s`. A bare number is refused, since it has no unit.
  package static func interval(_ text: String) -> Interval? {
    let units: [(scale: Double, names: [String])] = [
      (1, ["ms", "msec", "millisecond", "milliseconds"]),
      (1000, ["s", "sec", "secs", "second", "seconds"]),
      (60_000, ["m", "min", "mins", "minute", "minutes"]),
      (3_600_000, ["h", "hr", "hour", "hours"]),
      (86_400_000, ["d", "day", "days"]),
      (604_800_000, ["w", "week", "weeks"]),
    ]
    return quantity(text) { unit in units.first { $0.names.contains(unit) }?.scale }
      .map(Interval.milliseconds)
  }

  /// `512MiB`, `512 MB`, `1G` or a number of bytes.
  package static func bytes(_ text: String) -> Int? {
    let scales: [String: Double] = [
      "": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "k": 0x1p10, "m": 0x1p20, "g": 0x1p30,
      "kib": 0x1p10, "mib": 0x1p20, "gib": 0x1p30, "tb": 1e12, "t": 0x1p40, "tib": 0x1p40,
    ]
    return quantity(text) { scales[$0] }
  }

  private static func quantity(_ text: String, scale: (String) -> Double?) -> Int? {
    var rest = text.lowercased().trimmed[...]
    var total = 0.0
    repeat {
      let digits = rest.prefix { $0.isNumber || $0 == "." }
      rest = rest.dropFirst(digits.count).drop(while: \.isWhitespace)
      let unit = rest.prefix(while: \.isLetter)
      guard let number = Double(digits), let scale = scale(String(unit)) else { return nil }
      total += number * scale
      rest = rest.dropFirst(unit.count).drop(while: \.isWhitespace)
      if unit.isEmpty, !rest.isEmpty { return nil }
    } while !rest.isEmpty
    return total < 1e15 ? Int(total.rounded()) : nil
  }
}

extension String {
  fileprivate var trimmed: String {
    String(drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
  }
}
