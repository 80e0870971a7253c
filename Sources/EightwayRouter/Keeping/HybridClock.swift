import EightwayWire

/// Runs with the monotonic clock, and jumps ahead to any higher reading that it is shown.
struct HybridClock {
  private let perMillisecond: Int
  private let highest: Int
  private var base = 0

  init(perMillisecond: Int, highest: Int) {
    (self.perMillisecond, self.highest) = (perMillisecond, highest)
  }

  func reading(at now: Instant) -> Int {
    min(highest, base + Int(now.milliseconds) * perMillisecond)
  }

  /// Returns how far it had to jump.
  @discardableResult
  mutating func merge(_ other: Int, at now: Instant) -> Int {
    let jump = max(0, min(other, highest) - reading(at: now))
    base += jump
    return jump
  }
}
