/// The most that a role may send in a second. 0 is no limit.
package struct Rates: Hashable, Sendable {
  package var messages: Int
  package var bytes: Int

  package init(messages: Int = 0, bytes: Int = 0) {
    (self.messages, self.bytes) = (messages, bytes)
  }

  package var isLimited: Bool { messages > 0 || bytes > 0 }
}

/// What one sender has used of its rates. A client keeps to a shorter burst than its relay allows,
/// so the relay has to hold back only those that ignore their rights.
package struct Throttle: Sendable {
  /// In nanoseconds: the burst, and when all that was sent would be over at the steady rates.
  private let burst: Double
  private var due = (messages: -Double.infinity, bytes: -Double.infinity)

  package init(burst: Interval) { self.burst = Double(burst.milliseconds) * 1e6 }

  /// When the next may go. Of `count` messages that have waited `since` then, all but one are paid
  /// for first, or one large batch would be a flood.
  package func release(of count: Int = 1, since: Instant, at rates: Rates) -> Instant {
    let start = Self.nanoseconds(since) - burst
    let messages =
      rates.messages > 0 && count > 0
      ? max(due.messages, start) + Self.time(of: count - 1, at: rates.messages) : start
    let time = max(messages, rates.bytes > 0 ? due.bytes : start)
    return Instant(milliseconds: Int64((min(time, 1e24) / 1e6).rounded(.up)))
  }

  package mutating func charge(messages: Int, bytes: Int, since: Instant, at rates: Rates) {
    let start = Self.nanoseconds(since) - burst
    due.messages = max(due.messages, start) + Self.time(of: messages, at: rates.messages)
    due.bytes = max(due.bytes, start) + Self.time(of: bytes, at: rates.bytes)
  }

  private static func nanoseconds(_ time: Instant) -> Double { Double(time.milliseconds) * 1e6 }

  private static func time(of count: Int, at rate: Int) -> Double {
    rate > 0 ? Double(count) * 1e9 / Double(rate) : 0
  }
}

extension Batch {
  /// What it counts against a rate of messages. Of signals, those that an app is shown do.
  package var ratedCount: Int {
    guard kind == .signals else { return count }
    var shown = 0
    forEachMessage { if $0.first == 1 || $0.first == 4 { shown += 1 } }
    return shown
  }
}
