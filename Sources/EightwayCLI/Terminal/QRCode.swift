import CEightwayQR

/// Two rows to a line, black on white whatever the terminal's colours. Nil if the text is too long.
func qrCode(of text: String, inColour: Bool) -> String? {
  guard let code = QRcode_encodeString8bit(text, 0, QR_ECLEVEL_L) else { return nil }
  defer { QRcode_free(code) }
  let (width, margin) = (Int(code.pointee.width), 4)
  func dot(_ x: Int, _ y: Int) -> Int {
    (0..<width).contains(x) && (0..<width).contains(y)
      ? Int(code.pointee.data[y * width + x] & 1) : 0
  }
  return stride(from: -margin, to: width + margin, by: 2).map { y in
    let line = (-margin..<width + margin).map {
      [" ", "▀", "▄", "█"][dot($0, y) + 2 * dot($0, y + 1)]
    }.joined()
    return inColour ? "\u{1B}[30;107m\(line)\u{1B}[0m" : line
  }.joined(separator: "\n")
}
