import EightwayPlatform
import Glibc

/// A bar on standard error that is redrawn in place, if that is a terminal.
final class ProgressLine: Sendable {
  static func bar(_ fraction: Double, width: Int) -> String {
    let filled = Int(min(1, max(0, fraction)) * Double(width))
    return String(repeating: "█", count: filled) + String(repeating: "·", count: width - filled)
  }

  private let isShown = isatty(STDERR_FILENO) == 1 && System.environment("TERM") != "dumb"
  private let lastDrawn = Locked(0)

  func show(_ title: String, fraction: Double, note: String) {
    guard isShown, lastDrawn.withLock({ System.nanoseconds - $0 > 100_000_000 }) else { return }
    lastDrawn.withLock { $0 = System.nanoseconds }
    let bar = Self.bar(fraction, width: 24)
    // Wrapping is off meanwhile, since a line that wrapped could not be redrawn.
    Output.errors.write {
      $0 += "\r\u{1B}[K\u{1B}[?7l\(title) \(bar) \(Int(fraction * 100))%\(note)\u{1B}[?7h".utf8
    }
  }

  func clear() {
    guard isShown, lastDrawn.withLock({ exchange(&$0, with: 0) }) != 0 else { return }
    Output.errors.writeNow("\r\u{1B}[K")
  }
}
