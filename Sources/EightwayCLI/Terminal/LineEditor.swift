/// The line being typed, and the usual keys for editing it.
struct LineEditor {
  enum Outcome: Equatable {
    case editing
    case entered(String)
    case ended
  }

  private(set) var before = ""
  private(set) var after = ""
  /// The bytes of an escape sequence or a UTF-8 character that is not complete yet.
  private var pending: [UInt8] = []
  private var last = ""

  mutating func press(_ byte: UInt8) -> Outcome {
    // Escape pressed alone starts no sequence.
    if pending == [0x1B], !"[O".utf8.contains(byte) { pending = [] }
    if pending.first == 0x1B {
      continueEscape(byte)
    } else if byte >= 0x80 {
      if byte >= 0xC0 || pending.count > 3 { pending = [] }
      pending.append(byte)
      if let text = String(validating: pending, as: UTF8.self) {
        before += text
        pending = []
      }
    } else {
      pending = []
      return pressASCII(byte)
    }
    return .editing
  }

  private mutating func pressASCII(_ byte: UInt8) -> Outcome {
    switch byte {
    case 0x0A, 0x0D:
      let line = before + after
      (before, after) = ("", "")
      if !line.isEmpty { last = line }
      return .entered(line)
    case 0x04 where before.isEmpty && after.isEmpty: return .ended
    case 0x04: after = String(after.dropFirst())
    case 0x01: (before, after) = ("", before + after)
    case 0x05: (before, after) = (before + after, "")
    case 0x08, 0x7F: before = String(before.dropLast())
    case 0x0B: after = ""
    case 0x15: before = ""
    case 0x17:
      before = String(before.reversed().drop { $0 == " " }.drop { $0 != " " }.reversed())
    case 0x1B: pending = [byte]
    case 0x09: before += " "
    case 0x20...: before.unicodeScalars.append(Unicode.Scalar(byte))
    default: break
    }
    return .editing
  }

  private mutating func continueEscape(_ byte: UInt8) {
    pending.append(byte)
    guard pending.count > 2, byte >= 0x40 || pending.count > 16 else { return }
    let key = String(decoding: pending.dropFirst(2), as: UTF8.self)
    pending = []
    switch key {
    case "A" where before.isEmpty && after.isEmpty: before = last
    case "C" where !after.isEmpty: before.append(after.removeFirst())
    case "D" where !before.isEmpty: after = String(before.removeLast()) + after
    case "H", "1~": _ = pressASCII(0x01)
    case "F", "4~": _ = pressASCII(0x05)
    case "3~": after = String(after.dropFirst())
    default: break
    }
  }
}
