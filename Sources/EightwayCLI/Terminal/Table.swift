import EightwayWire

/// Two indented columns.
func table(_ rows: [(String, String)]) -> String { table(rows.map { [$0.0, $0.1] }) }

/// Indented columns. The cells must be printable already.
func table(_ rows: [[String]]) -> String {
  let widths = rows.reduce(into: [Int]()) { widths, row in
    widths += repeatElement(0, count: max(0, row.count - widths.count))
    for (index, cell) in row.enumerated() { widths[index] = max(widths[index], cell.columns) }
  }
  return rows.map { row in
    let line = zip(row, widths).map { "  " + $0 + String(repeating: " ", count: $1 - $0.columns) }
      .joined()
    return String(line.dropLast(line.reversed().prefix { $0 == " " }.count))
  }.joined(separator: "\n")
}

/// A heading over a table whose first row names the columns. Nil if there is no other row.
func section(_ heading: String, _ columns: [String], _ rows: [[String]]) -> String? {
  rows.isEmpty ? nil : heading + "\n" + table([columns] + rows.map { $0.map(\.printable) })
}

extension [String: String] {
  var listed: String { map { "\($0.key)=\($0.value)" }.sorted().joined(separator: ", ") }
}

extension String {
  fileprivate var columns: Int { reduce(0) { $0 + $1.columns } }
}

extension Character {
  /// How many a terminal gives it: two for East Asian scripts and emoji.
  var columns: Int {
    unicodeScalars.contains {
      $0.value >= 0x2E80 || (0x1100...0x115F).contains($0.value)
        || $0.properties.isEmojiPresentation
    } ? 2 : 1
  }
}
