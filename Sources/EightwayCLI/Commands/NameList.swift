import EightwayPlatform
import EightwayWire

/// The names in a file, one a line. It stops at anything that could put a wrong name on a pass.
func readNames(at path: String) throws(Failure) -> [DisplayName] {
  let headings = [
    "name", "names", "full name", "first name", "last name", "surname", "student", "pupil",
    "given name", "family name", "student name", "pupil name", "first", "last",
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
    let titles = cells.flatMap { $0.split(separator: ", ") }
    if titles.contains(where: { headings.contains($0.lowercased()) }) {
      guard names.isEmpty else { throw mistake("this is a heading; remove the lines above it") }
      if let odd = titles.first(where: { !headings.contains($0.lowercased()) }) {
        throw mistake(
          "\(String(odd).quoted) is no heading of names; copy only the columns with names")
      }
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

/// Those that are not empty, as a spreadsheet copies or saves them. A comma with a space after it is
/// part of a name, as in `Lee, Ann`.
private func cells(of line: Substring) -> [String] {
  var (cells, isQuoted, rest) = ([""], false, line)
  while let character = rest.popFirst() {
    switch character {
    case "\"" where isQuoted && rest.first == "\"":
      cells[cells.count - 1].append(rest.removeFirst())
    case "\"" where isQuoted || cells[cells.count - 1].allSatisfy(\.isWhitespace): isQuoted.toggle()
    case "\t" where !isQuoted, ";" where !isQuoted: cells.append("")
    case ","
    where !isQuoted && (rest.first != " " || rest.allSatisfy { $0 == "," || $0.isWhitespace }):
      cells.append("")
    default: cells[cells.count - 1].append(character)
    }
  }
  return cells.compactMap { cell in
    let text = cell.split { $0.isWhitespace || $0 == "\u{200B}" }.joined(separator: " ")
    return text.isEmpty ? nil : text
  }
}
