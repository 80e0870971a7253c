import EightwayWire

/// Decides when a channel's small writes wait for each other, on a path where each message is dear.
///
/// They do while most answers meet a queue. So neither a long path nor one stall counts.
struct Coalescing {
  /// All channels write at its multiples, and so in one turn.
  private static let period = Interval.milliseconds(200)
  /// About what the waiting itself adds.
  private static let queue = Interval.milliseconds(80)
  /// By how many the answers that met a queue must outnumber the others.
  private static let majority = 4
  /// Coalescing shortens the queue, which is no reason to stop at once.
  private static let lasts = Interval.seconds(10)
  /// A path that has become longer is taken for a queue for one or two of these.
  private static let memory = Interval.seconds(60)

  /// Until then, a little output is to wait.
  var nextWrite = Instant.zero

  private var until = Instant.zero
  private var queued = 0
  private var bulkUntil = Instant.zero
  private var shortest = (previous: Limits.roundTrip, current: Limits.roundTrip)
  private var shortestUntil = Instant.zero

  mutating func measured(_ trip: Interval, at now: Instant) {
    if now >= shortestUntil + Self.memory { (shortest.current, queued) = (trip, 0) }
    if now >= shortestUntil {
      (shortest, shortestUntil) = ((shortest.current, trip), now + Self.memory)
    }
    shortest.current = min(shortest.current, trip)
    guard now >= bulkUntil + trip else { return }
    let isQueued = trip >= min(shortest.previous, shortest.current) + Self.queue
    queued = max(0, min(Self.majority, queued + (isQueued ? 1 : -1)))
    if queued == Self.majority { until = now + Self.lasts }
  }

  /// Either way. The queue that it makes goes with it, and fewer messages would not shorten that.
  mutating func carriedBulk(at now: Instant) { bulkUntil = now + .seconds(1) }

  mutating func wrote(at now: Instant) {
    if now < until { nextWrite = (now + .milliseconds(1)).rounded(upTo: Self.period) }
  }
}
