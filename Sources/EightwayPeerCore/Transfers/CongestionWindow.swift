import EightwayWire

/// How much bulk may be on its way to one peer. It grows while the way is clear and shrinks once
/// a queue builds, since every message to that peer has to wait in the same queue.
struct CongestionWindow {
  private static let range = 16_000...(2 << 20)
  private static let tolerance = Interval.milliseconds(20)

  private var window = 2 * range.lowerBound
  private var lastAged = Instant.zero
  private var sent = 0
  private var arrived = 0
  private var departures = Queue<(end: Int, time: Instant)>()
  private var quickest: Interval?

  /// Small while the window is, since a message waits behind whole pieces.
  var pieceBytes: Int { min(Transfers.chunk, window / 2) }
  var hasRoom: Bool { sent - arrived < window }

  mutating func send(_ count: Int, at now: Instant) {
    sent += count
    if departures.last?.time == now {
      departures[departures.count - 1].end = sent
    } else {
      departures.append((sent, now))
    }
  }

  mutating func arrive(_ count: Int, at now: Instant) {
    let wasUsed = 2 * (sent - arrived) >= window
    guard let start = departures.first?.time else { return }
    forget(count)
    // The way may have become longer, as after a failover, and that is no queue.
    if window == Self.range.lowerBound, now > lastAged + .milliseconds(250) {
      (quickest, lastAged) = (quickest.map { .milliseconds(Int($0.milliseconds) + 1) }, now)
    }
    let (trip, best) = (now - start, min(now - start, quickest ?? now - start))
    quickest = best
    let isQueued = trip.milliseconds > best.milliseconds + Self.tolerance.milliseconds
    window += isQueued ? -count / 2 : wasUsed ? count / 2 : 0
    window = min(max(window, Self.range.lowerBound), Self.range.upperBound)
  }

  /// For bytes whose arrival will not be reported.
  mutating func forget(_ count: Int) {
    arrived += count
    while let oldest = departures.first, oldest.end <= arrived { departures.dequeue() }
  }
}
