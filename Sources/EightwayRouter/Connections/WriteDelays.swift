import EightwayWire

/// Decides which small writes wait. A write costs about the same whatever it carries, and far more
/// than routing a message, so a busy relay gains most by making fewer.
///
/// While writing every delivery at once would take much of the relay's time, a connection that has
/// just been written to waits for a few times as long as writing to all the busy ones takes. That
/// depends on what is asked of the relay and not on what it does, so it does not swing.
final class WriteDelays {
  /// How many connections have had a small delivery, in this period and in the last.
  struct Load {
    fileprivate var period = -2
    fileprivate var current = 0
    fileprivate var previous = 0
  }

  /// The longest hold, and the time over which the load is counted.
  private static let longest = Interval.milliseconds(30)
  /// Small writes may take one part in this many of the relay's time.
  private static let parts = 3
  /// In nanoseconds. A write that took longer was interrupted.
  private static let dearestWrite = 200_000

  /// For output that nobody waits for.
  let unhurried = DelayedFlushQueue(wait: .milliseconds(50), slack: .milliseconds(10))
  /// For deliveries. Its wait is zero unless the relay is busy.
  let held = DelayedFlushQueue(wait: .zero)
  /// Its number.
  private(set) var period = 0

  private var periodStart = Instant.zero
  private var asked = (writes: 0, connections: 0, services: 0)
  /// A service with fewer busy connections is far below its equal part, and so is not held.
  private var fewConnections = 0
  /// A moving average, in nanoseconds.
  private var writeTime = 0

  /// Each connection in a queue holds this.
  func removeAll() { for queue in [unhurried, held] { queue.removeAll() } }

  var deadline: Instant { min(unhurried.deadline, held.deadline) }

  func release(at now: Instant) {
    while let entry = unhurried.takeDue(at: now) { entry.connection.endDelay(since: entry.since) }
    while let entry = held.takeDue(at: now) { entry.connection.endHold(entry) }
  }

  /// Counts a write that a delivery asks for, and returns how long it may be held.
  func hold(for account: Account, isFirstOfPeriod: Bool) -> Interval {
    if account.load.period != period {
      let previous = account.load.period == period - 1 ? account.load.current : 0
      account.load = Load(period: period, previous: previous)
      asked.services += 1
    }
    asked.writes += 1
    if isFirstOfPeriod {
      asked.connections += 1
      account.load.current += 1
    }
    return account.load.previous < fewConnections ? .zero : held.wait
  }

  func wrote(in nanoseconds: Int) {
    writeTime += (min(nanoseconds, Self.dearestWrite, 4 * writeTime + 10_000) - writeTime) / 32
  }

  func advance(to now: Instant) {
    let elapsed = now - periodStart
    guard elapsed >= Self.longest else { return }
    func time(of writes: Int) -> Interval { .milliseconds(writes * writeTime / 1_000_000) }
    let isBusy = time(of: asked.writes * 2 * Self.parts) >= elapsed
    held.wait = isBusy ? min(Self.longest, time(of: asked.connections * Self.parts)) : .zero
    fewConnections = asked.connections / max(1, asked.services) / 4
    (period, periodStart, asked) = (period + 1, now, (0, 0, 0))
  }
}
