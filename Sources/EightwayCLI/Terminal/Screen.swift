import EightwayPlatform
import EightwayWire
import Glibc

/// A terminal with one line of input at the bottom, redrawn under whatever is printed.
final class Screen: Sendable {
  private struct State {
    var editor = LineEditor()
    var prompt = ""
    /// The terminal's settings before it was opened; nil while it is not.
    var saved: termios?
  }

  private let state = Locked(State())
  private let isDumb = System.environment("TERM") == "dumb"
  private let isPlain = System.environment("NO_COLOR") != nil

  func open(prompt: String) {
    var settings = termios()
    guard tcgetattr(STDIN_FILENO, &settings) == 0 else { return }
    state.withLock { state in
      state.prompt = prompt
      guard !isDumb else { return }
      state.saved = settings
    }
    takeKeys()
    // The shell puts its own settings back while the chat is suspended.
    let resumptions = signals([SIGCONT])
    Task { for await _ in resumptions { takeKeys() } }
  }

  private func takeKeys() {
    state.withLock { state in
      guard var settings = state.saved else { return }
      settings.c_lflag &= ~tcflag_t(ICANON | ECHO)
      tcsetattr(STDIN_FILENO, TCSANOW, &settings)
      draw(state, under: "")
    }
  }

  func close() {
    state.withLock { state in
      guard var settings = state.saved.take() else { return }
      tcsetattr(STDIN_FILENO, TCSANOW, &settings)
      Output.standard.write { $0 += "\r\u{1B}[K".utf8 }
    }
  }

  func setPrompt(_ prompt: String) {
    state.withLock { if exchange(&$0.prompt, with: prompt) != prompt { draw($0, under: "") } }
  }

  func print(_ text: String) { state.withLock { draw($0, under: text + "\n") } }

  /// Takes keys, and returns the lines that they finish, or nil at the end of the input.
  func type(_ bytes: [UInt8]) -> [String]? {
    guard !bytes.isEmpty else { return nil }
    return state.withLock { state in
      defer { draw(state, under: "") }
      var lines: [String] = []
      for byte in bytes {
        switch state.editor.press(byte) {
        case .editing: break
        case .entered(let line): lines.append(line)
        case .ended: return lines + ["/quit"]
        }
      }
      return lines
    }
  }

  /// `style` is the parameter of an SGR escape sequence.
  func styled(_ text: String, _ style: String) -> String {
    isPlain || isDumb || text.isEmpty ? text : "\u{1B}[\(style)m\(text)\u{1B}[0m"
  }

  /// A long line scrolls sideways, since one that wrapped could not be erased with certainty.
  private func draw(_ state: State, under text: String) {
    guard state.saved != nil else { return Output.standard.write { $0 += text.utf8 } }
    var size = winsize()
    _ = ioctl(STDOUT_FILENO, UInt(TIOCGWINSZ), &size)
    var room = (size.ws_col > 0 ? Int(size.ws_col) : 80) - state.prompt.count - 1
    func fits(_ character: Character) -> Bool {
      room -= character.columns
      return room >= 0
    }
    let before = String(state.editor.before.reversed().prefix(while: fits).reversed()).printable
    let after = state.editor.after.prefix(while: fits).printable
    let line = "\r\u{1B}[K\(text)\(state.prompt)\(before)\u{1B}7\(after)\u{1B}8"
    Output.standard.write { $0 += line.utf8 }
  }
}
