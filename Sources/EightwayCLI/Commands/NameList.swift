import EightwayPlatform
import EightwayWire

/// The names in a file, one a line. It stops at anything that could put a wrong name on a pass.
func readNames(at path: String) throws(Failure) -> [DisplayName] {
  let headings = [
    "name", "names", "full name", "first name", "last name", "surname", "student", "pupil",
  ]
  var (names, lineByName) = ([DisplayName](), [String: Int]())
  let lines = try TextFile.text(at: path, limit: 1 << 20).split(
    separator: "\n", omittingEmptySubsequences: false)
  for (number, line) in zip(1..., lines) {
    func mistake(_ cause: String) -> Failure {
      Failure(.invalid, "\(path.printable):\(number): \(cause)")
    }
    let cells = cells(of: line)
    guard !cells.isEmpty else { continue }
    if names.isEmpty, cells.allSatisfy({ headings.contains($0.lowercased()) }) {
      Output.errors.print("eightway: \(path.printable):\(number) is taken for a heading")
      continue
    }
    // Cells side by side are a first and a last name, but a number or an address is no part of one.
    if cells.count > 1, let odd = cells.first(where: { $0.contains { $0.isNumber || $0 == "@" } }) {
      throw mistake(
        "\(odd.quoted) does not look like part of a name; copy only the columns with names")
    }
    let text = cells.joined(separator: " ")
    guard text.printable == text else {
      throw mistake("\(text.quoted) has a character that cannot be shown")
    }
    if let first = lineByName.updateValue(number, forKey: text) {
      throw mistake(
        "\(text.quoted) is on line \(first) too; add an initial, so that they can be told apart")
    }
    do { names.append(try DisplayName(text)) } catch { throw mistake(error.message) }
  }
  guard !names.isEmpty else { throw Failure(.invalid, "\(path.printable) has no names") }
  return names
}

/// Those that are not empty, as a spreadsheet copies them or saves one column. A comma may be part of a name.
private func cells(of line: Substring) -> [String] {
  line.split { $0 == "\t" || $0 == ";" }.compactMap { cell in
    var text = cell.split { $0.isWhitespace || $0 == "\u{200B}" }.joined(separator: " ")
    while text.last == "," { text.removeLast() }
    if text.count >= 2, text.first == "\"", text.last == "\"" {
      text = text.dropFirst().dropLast().split(separator: "\"\"", omittingEmptySubsequences: false)
        .joined(separator: "\"")
        .split(whereSeparator: \.isWhitespace).joined(separator: " ")
    }
    return text.isEmpty ? nil : text
  }
}
