import CEightwayQR

/// The dots of a QR code, with its margin.
struct QRCode {
  private let rows: [[Bool]]

  /// Nil if the text is too long. One that `isPrinted` can be read with some of it smudged.
  init?(_ text: String, isPrinted: Bool = false) {
    guard let code = QRcode_encodeString8bit(text, 0, isPrinted ? QR_ECLEVEL_M : QR_ECLEVEL_L)
    else { return nil }
    defer { QRcode_free(code) }
    let (inside, margin) = (0..<Int(code.pointee.width), 4)
    let whole = -margin..<inside.count + margin
    rows = whole.map { y in
      whole.map { x in
        inside.contains(x) && inside.contains(y) && code.pointee.data[y * inside.count + x] & 1 == 1
      }
    }
  }

  /// Two rows to a line, black on white whatever the terminal's colours.
  func text(inColour: Bool) -> String {
    stride(from: 0, to: rows.count, by: 2).map { y in
      let line = rows.indices.map { x in
        [" ", "▀", "▄", "█"][(rows[y][x] ? 1 : 0) + (y + 1 < rows.count && rows[y + 1][x] ? 2 : 0)]
      }.joined()
      return inColour ? "\u{1B}[30;107m\(line)\u{1B}[0m" : line
    }.joined(separator: "\n")
  }

  var svg: String {
    let strokes = rows.enumerated().flatMap { y, row in
      row.indices.split { !row[$0] }.map { "M\($0.first ?? 0) \(y).5h\($0.count)" }
    }
    return
      #"<svg viewBox="0 0 \#(rows.count) \#(rows.count)" shape-rendering="crispEdges" role="img" aria-label="QR code">"#
      + #"<path stroke="black" d="\#(strokes.joined())"/></svg>"#
  }
}
