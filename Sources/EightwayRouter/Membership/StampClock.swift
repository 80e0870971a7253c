import EightwayWire

/// The logical clock of seat stamps: it counts milliseconds, and jumps ahead to agree with any
/// relay that is further on. So of two claims made apart, the one made first usually wins.
struct StampClock {
  /// Nil until it is first used, which is when it starts from zero.
  private var offset: Int64?
  private var last = 0

  mutating func start(at now: Instant) { offset = offset ?? -now.milliseconds }

  func reading(at now: Instant) -> Int {
    min(Limits.stamp, max(last, offset.map { Int(now.milliseconds + $0) } ?? 0))
  }

  /// A stamp later than any that has been given or seen here.
  mutating func next(at now: Instant) -> Int {
    last = min(Limits.stamp, reading(at: now) + 1)
    // Other relays take this up and run on from it. If this one waited, it would then have to jump.
    offset = Int64(last) - now.milliseconds
    return last
  }

  /// Returns how far it had to jump.
  mutating func adopt(_ theirs: Int, at now: Instant) -> Int {
    let jump = theirs - reading(at: now)
    guard jump > 0 else { return 0 }
    offset = Int64(theirs) - now.milliseconds
    return jump
  }
}
