import Testing

@testable import EightwayCLI

@Suite struct TerminalTests {
  @Test(arguments: [
    ("한글\u{7F}국\r", "한국"), ("ac\u{1B}[Db\u{1B}[Cd\n", "abcd"), ("one two \u{17}2\r", "one 2"),
    ("b\u{01}a\u{05}c\r", "abc"), ("junk\u{15}ok\u{1B}[1;5Q\r", "ok"),
    ("\u{1B}hello\r", "hello"), ("again\r\u{1B}[A\r", "again"),
  ])
  func keysEditTheLine(keys: String, line: String) {
    var editor = LineEditor()
    #expect(keys.utf8.map { editor.press($0) }.last == .entered(line))
  }

  @Test func linesAreCutAcrossChunksAndALongOneIsNotKept() {
    var splitter = LineSplitter(limit: 4)
    let lines = ["a\n\nb", "c\ntoo", " long", "\nend", ""].flatMap {
      splitter.lines(in: Array($0.utf8))
    }
    #expect(
      lines.map { String(decoding: $0.bytes, as: UTF8.self) } == ["a", "", "bc", "too ", "end"])
    #expect(lines.map(\.size) == [1, 0, 2, 8, 3])
  }
}
