import EightwayWire

/// Allows events at a steady rate, and ten seconds' worth at once.
struct RateLimit {
  private static let burst: Int64 = 10_000_000

  /// When the events so far would have been over at the steady rate, in microseconds.
  private var caughtUp = Int64.min

  /// Counts an event and returns nil, or returns when there will be room for one.
  mutating func take(perSecond rate: Int, now: Instant) -> Instant? {
    let next = max(caughtUp, now.milliseconds * 1000) + 1_000_000 / Int64(rate)
    guard next - Self.burst <= now.milliseconds * 1000 else {
      return Instant(milliseconds: (next - Self.burst) / 1000 + 1)
    }
    caughtUp = next
    return nil
  }
}
