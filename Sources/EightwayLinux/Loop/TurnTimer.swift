/// Keeps the longest turn of a loop: the most that anything can have waited to be noticed.
/// Times are in nanoseconds.
struct TurnTimer {
  private static let period = 10_000_000_000

  /// One for each of the last six periods, and the present one.
  private var longests = [Int](repeating: 0, count: 7)
  private var period = 0
  private var busyTime: Int?
  /// A moving average, in which one stall counts for little.
  private var usual = 0

  var longest: Int { longests.max() ?? 0 }
  /// A relay that is merely busy keeps its turns to half of this.
  var isStarved: Bool { usual >= 8_000_000 }

  /// `idleTime` is all that the loop has spent waiting so far.
  mutating func endTurn(at now: Int, idleTime: Int) {
    let (turn, present) = (busyTime.map { now - idleTime - $0 } ?? 0, now / Self.period)
    for past in (period + 1..<max(period, present) + 1).suffix(longests.count) {
      longests[past % longests.count] = 0
    }
    (period, busyTime) = (present, now - idleTime)
    usual += (min(turn, 32_000_000) - usual) / 16
    longests[period % longests.count] = max(longests[period % longests.count], turn)
  }
}
