import EightwayWire

/// What one connection has lately made the relay do, for operators to see.
final class PeerMeter {
  struct Reading {
    /// In nanoseconds, with the writes that it caused.
    var time = 0
    var messages = 0
    var bytes = 0
  }

  private static let period = Interval.seconds(5)

  var current = Reading()
  private var previous = Reading()
  private var starts: (previous: Instant, current: Instant)

  init(now: Instant) { starts = (now, now) }

  func advance(to now: Instant) {
    guard now >= starts.current + Self.period else { return }
    (previous, current, starts) = (current, Reading(), (starts.current, now))
  }

  /// Over the last 5 to 10 seconds.
  func perSecond(at now: Instant) -> Reading {
    let elapsed = Double(max(1000, (now - starts.previous).milliseconds)) / 1000
    func rate(_ count: (Reading) -> Int) -> Int {
      Int((Double(count(previous) + count(current)) / elapsed).rounded())
    }
    return Reading(time: rate(\.time), messages: rate(\.messages), bytes: rate(\.bytes))
  }
}
