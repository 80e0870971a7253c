import EightwayClient
import EightwayWire
import FoundationEssentials
import Glibc

/// Which lines a chat shows. A kept message comes both live and from the history, and is shown
/// from whichever is first. Live ones wait until the history has caught up, so that they follow it.
struct ChatTranscript {
  private static let mostWaiting = 1000

  private var shown = BoundedMap<String, Void>(capacity: 65_536)
  private var recent = BoundedMap<String, String>(capacity: 200)
  /// Nil once they no longer wait.
  private var waiting: [Message]? = []

  /// Returns those to show now.
  mutating func take(_ message: Message) -> [Message] {
    guard waiting?.append(message) != nil else { return isNew(message.id) ? [message] : [] }
    return waiting?.count ?? 0 < Self.mostWaiting ? [] : endWait()
  }

  mutating func endWait() -> [Message] { (waiting.take() ?? []).filter { isNew($0.id) } }

  /// Notes a line that has been shown, for a moderator to pick.
  mutating func showed(_ text: String, id: String?) { if let id { recent.insert(text, for: id) } }

  /// The latest that was shown with that text in it.
  func latest(with text: String) -> String? { recent.all.last { $0.value.contains(text) }?.key }

  mutating func isNew(_ id: String?) -> Bool {
    guard let id, shown.remove(id) == nil else { return id == nil }
    shown.insert((), for: id)
    return true
  }
}

extension Date {
  /// In local time, with the day unless that is today.
  var clockText: String {
    func text(_ date: Date, _ format: String) -> String {
      var (seconds, parts) = (time_t(date.timeIntervalSince1970), tm())
      var bytes = [UInt8](repeating: 0, count: 64)
      guard localtime_r(&seconds, &parts) != nil else { return "" }
      let count = strftime(&bytes, 64, format, &parts)
      return String(decoding: bytes.prefix(count), as: UTF8.self)
    }
    return text(self, text(self, "%F") == text(.now, "%F") ? "%R" : "%F %R")
  }
}
