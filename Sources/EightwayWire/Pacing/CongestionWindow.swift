/// How much may be on its way over one path: enough to keep the path busy, and so little more that
/// what is sent next does not wait long behind it.
///
/// As in BBR, that is the best recent rate of delivery times twice the shortest round trip. One late
/// answer changes neither, so jitter is not taken for a queue.
package struct CongestionWindow {
  private struct Departure {
    let end: Int
    let time: Instant
    /// How much was on its way, itself included.
    let load: Int
    let progress: Progress
  }

  /// How much has arrived, when that was learned, and when the last of it had left.
  private struct Progress {
    var bytes = 0
    var arrival = Instant.zero
    var departure = Instant.zero
  }

  private struct Period {
    var rate = 0
    var wasFull = false
    var shortestTrip: Interval?
  }

  /// In bytes a second, for a path that has not been filled lately: 64 kbit/s.
  private static let assumedRate = 8000
  private static let mostDepartures = 256

  /// The size, and the part of it that is sent at a time.
  package private(set) var size = 0
  package private(set) var piece = 0
  package private(set) var inFlight = 0
  /// With no queue on the way. Zero until something has arrived.
  package private(set) var roundTrip = Interval.zero
  package private(set) var lastRoundTrip = Interval.zero

  private let slice: Int
  private var bounds: ClosedRange<Int>
  private var sharers = 1
  private var isBulk = false
  private var sent = 0
  private var departures = Queue<Departure>()
  private var progress = Progress()
  private var isMeasured = false
  /// Since when it has let only one piece go at a time, to see the round trip with no queue.
  private var drainingSince: Instant?
  /// In sixteenths of a millisecond.
  private var jitter = 0
  private var periods = (previous: Period(), current: Period())
  private var periodStart = Instant.zero

  /// It is never below two and a half slices, nor above `limit`.
  package init(slice: Int, limit: Int) {
    self.slice = slice
    bounds = min(limit, slice * 5 / 2)...limit
    resize()
  }

  /// One that only measures the round trip.
  package init(fixed size: Int) { self.init(slice: size, limit: size) }

  package var hasRoom: Bool { inFlight < size }
  /// A small message may go up to here, so that it need not wait for bulk to arrive.
  package var ceiling: Int { size + piece + bounds.lowerBound }
  var limit: Int { bounds.upperBound }
  /// In bytes a second.
  package var rate: Int { max(periods.previous.rate, periods.current.rate) }
  package var isQueueing: Bool { lastRoundTrip > roundTrip + .milliseconds(50) }
  /// How long an answer takes at present. A stall does not count.
  package var answerTime: Interval { min(lastRoundTrip, roundTrip * 2 + .milliseconds(500)) }
  var departureCount: Int { departures.count }

  /// How much of `count` bytes to send now. A little over a piece is not worth cutting.
  package func cut(_ count: Int, atMost most: Int) -> Int {
    count <= piece + piece / 4 ? count : min(piece, most)
  }

  /// For one of `count` windows of bulk, whose paths may be the same.
  package mutating func share(among count: Int, limit: Int) {
    isBulk = true
    (sharers, bounds) = (count, min(limit, max(slice / 4, slice * 5 / 2 / count))...limit)
    resize()
  }

  /// `start` is when the first of the bytes left, if they left bit by bit.
  package mutating func send(_ count: Int, since start: Instant? = nil, at now: Instant) {
    age(to: now)
    if inFlight == 0 { (progress.arrival, progress.departure) = (start ?? now, start ?? now) }
    (sent, inFlight) = (sent + count, inFlight + count)
    let departure = Departure(end: sent, time: now, load: inFlight, progress: progress)
    if departures.count < Self.mostDepartures {
      departures.append(departure)
    } else {
      departures[departures.count - 1] = departure
    }
    if !hasRoom { periods.current.wasFull = true }
  }

  package mutating func arrive(_ count: Int, at now: Instant) {
    progress.bytes += count
    guard let departure = remove(count) else { return }
    age(to: now)
    let before = departure.progress
    // Answers that come in a bunch say nothing faster than the pace of sending.
    let elapsed = max(now - before.arrival, departure.time - before.departure, .milliseconds(1))
    let sample = (progress.bytes - before.bytes) * 1000 / Int(elapsed.milliseconds)
    periods.current.rate = max(periods.current.rate, sample)
    (progress.arrival, progress.departure) = (now, departure.time)
    measure(now - departure.time, load: departure.load)
    if let since = drainingSince, departure.time >= since {
      (drainingSince, periodStart) = (nil, now)
    }
    resize()
  }

  /// For bytes whose arrival will not be reported.
  package mutating func forget(_ count: Int) { _ = remove(count) }

  /// Forgets rates that are no longer recent.
  package mutating func age(to now: Instant) {
    guard now >= periodStart + .seconds(1), drainingSince == nil else { return }
    let length = max(.seconds(1), horizon * 2)
    guard now >= periodStart + length else { return }
    // If every answer is late and the rate falls, the path may have become longer.
    let (last, before) = (periods.current, periods.previous)
    if last.wasFull, last.shortestTrip ?? .zero > horizon,
      last.rate < before.rate / 10 * 9 || size == bounds.lowerBound
    {
      drainingSince = now
    }
    let fresh = Period(wasFull: !hasRoom)
    periods = (now < periodStart + length * 2 ? periods.current : fresh, fresh)
    periodStart = now
    resize()
  }

  private var wasFull: Bool { isBulk || periods.previous.wasFull || periods.current.wasFull }

  /// How long the whole window takes to drain. A sender that does not fill it gets room for bursts.
  private var horizon: Interval {
    guard wasFull else { return roundTrip * 2 + .milliseconds(400) }
    return roundTrip + max(roundTrip, .milliseconds(min(jitter / 4, 300))) + .milliseconds(50)
  }

  private mutating func remove(_ count: Int) -> Departure? {
    inFlight -= count
    var last: Departure?
    while let oldest = departures.first, oldest.end <= sent - inFlight {
      last = departures.dequeue()
    }
    return last
  }

  private mutating func measure(_ trip: Interval, load: Int) {
    defer { (lastRoundTrip, isMeasured) = (trip, true) }
    periods.current.shortestTrip = min(periods.current.shortestTrip ?? trip, trip)
    if isMeasured { jitter += abs(Int((trip - lastRoundTrip).milliseconds)) - jitter / 16 }
    // Bulk goes from end to end: over each peer's hop, and perhaps a link between their relays.
    let longest = Limits.roundTrip * (isBulk ? 3 : 1)
    if !isMeasured || trip < roundTrip {
      roundTrip = min(trip, longest)
    } else if load <= bounds.lowerBound {
      // So little is hardly a queue, so the path has become longer.
      let unloaded = max(trip * 3 / 4, trip - .milliseconds(load * 1000 / Self.assumedRate))
      roundTrip = max(
        roundTrip, min(unloaded, roundTrip * 4 + .milliseconds(500), longest))
    }
  }

  private mutating func resize() {
    // A low rate is the path's own only if filling the window has made a queue.
    let isProven = periods.previous.wasFull && lastRoundTrip > roundTrip * 3 / 2 + .milliseconds(50)
    let rate = isProven ? rate : max(rate, Self.assumedRate / sharers)
    size = min(max(rate * Int(horizon.milliseconds) / 1000, bounds.lowerBound), bounds.upperBound)
    if drainingSince != nil { size = min(slice, bounds.lowerBound) }
    piece = max(min(slice, size), size / (isBulk ? 8 : 4))
  }
}
