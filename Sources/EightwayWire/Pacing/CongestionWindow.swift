/// How much may be on its way over one path: enough to keep the path busy, and so little more that
/// what is sent next does not wait long behind it.
///
/// As in BBR, that is the best recent rate of delivery times the shortest round trip and a margin.
/// One late answer changes neither, so jitter is not taken for a queue. On a long path it grows
/// past that only while answers show no queue: a burst would overflow some router, and each loss
/// holds up everything behind it for a round trip.
package struct CongestionWindow {
  private struct Departure {
    let end: Int
    let count: Int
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
  private static let longPath = Interval.milliseconds(80)
  private static let mostDepartures = 256

  /// The size, and the part of it that is sent at a time.
  package private(set) var size = 0
  package private(set) var piece = 0
  package private(set) var inFlight = 0
  /// With no queue on the way. Zero until something has arrived.
  package private(set) var roundTrip = Interval.zero
  private(set) var lastRoundTrip = Interval.zero
  /// Whether this machine makes answers late. A smaller window would then only add to its work.
  package var isStarved = false

  let slice: Int
  private let isInner: Bool
  private var bounds: ClosedRange<Int>
  private var sharers = 1
  private var isBulk = false
  private var sent = 0
  private var departures = Queue<Departure>()
  private var progress = Progress()
  private var isMeasured = false
  /// Since when it has let only one piece go at a time, to see the round trip with no queue.
  private var drainingSince: Instant?
  /// By how much the last to arrive was larger than a piece.
  private var excess = 0
  private var nextDrain = Instant.zero
  /// In sixteenths of a millisecond.
  private var jitter = 0
  private var periods = (previous: Period(), current: Period())
  private var periodStart = Instant.zero

  /// It is never below two and a half slices, nor above `limit`.
  /// One that `isInner` carries only what another window has let through, and so leaves the care of
  /// a long path to that.
  package init(slice: Int, limit: Int, isInner: Bool = false) {
    (self.slice, self.isInner) = (slice, isInner)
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
    (sharers, bounds) = (count, min(limit, max(slice / 2, slice * 5 / 2 / count))...limit)
    resize()
  }

  /// `start` is when the first of the bytes left, if they left bit by bit.
  package mutating func send(_ count: Int, since start: Instant? = nil, at now: Instant) {
    age(to: now)
    if inFlight == 0 { (progress.arrival, progress.departure) = (start ?? now, start ?? now) }
    (sent, inFlight) = (sent + count, inFlight + count)
    let departure = Departure(
      end: sent, count: count, time: now, load: inFlight, progress: progress)
    if departures.count < Self.mostDepartures {
      departures.append(departure)
    } else {
      departures[departures.count - 1] = departure
    }
    if !hasRoom { periods.current.wasFull = true }
  }

  /// Returns the round trip, if this has measured one.
  @discardableResult package mutating func arrive(_ count: Int, at now: Instant) -> Interval? {
    progress.bytes += count
    guard let departure = remove(count) else { return nil }
    age(to: now)
    let before = departure.progress
    // Answers that come in a bunch say nothing faster than the pace of sending.
    let elapsed = max(now - before.arrival, departure.time - before.departure, .milliseconds(1))
    let sample = (progress.bytes - before.bytes) * 1000 / Int(elapsed.milliseconds)
    periods.current.rate = max(periods.current.rate, sample)
    (progress.arrival, progress.departure) = (now, departure.time)
    excess = max(0, departure.count - piece)
    measure(max(.zero, now - departure.time), load: departure.load)
    if let since = drainingSince, departure.time >= since {
      (drainingSince, periodStart) = (nil, now)
    }
    resize(arrived: count)
    return lastRoundTrip
  }

  /// For bytes whose arrival will not be reported.
  package mutating func forget(_ count: Int) { _ = remove(count) }

  /// Forgets rates that are no longer recent.
  package mutating func age(to now: Instant) {
    guard now >= periodStart + .seconds(1), drainingSince == nil else { return }
    let length = max(.seconds(1), roundTrip * 3)
    guard now >= periodStart + length else { return }
    // If every answer is late and the rate falls, the path may have become longer.
    let (last, before) = (periods.current, periods.previous)
    let usual = roundTrip * 2 + margin
    let isLate = last.shortestTrip ?? .zero > usual * (before.shortestTrip ?? .zero > usual ? 1 : 2)
    // A steady queue may be such a path too. Looking costs little if it is short or all but idle.
    let mayLook = size == bounds.lowerBound || roundTrip < Self.longPath && sharers == 1
    let isStalled =
      mayLook && now >= nextDrain && last.shortestTrip ?? .zero > roundTrip + margin * 3 / 5
    if last.wasFull, isLate && last.rate < before.rate / 10 * 9 || isStalled {
      (drainingSince, nextDrain) = (now, now + .seconds(10))
    }
    let fresh = Period(wasFull: !hasRoom)
    periods = (now < periodStart + length * 2 ? periods.current : fresh, fresh)
    periodStart = now
    resize()
  }

  private var wasFull: Bool { isBulk || periods.previous.wasFull || periods.current.wasFull }

  /// The queue that it aims at. The wait behind a slice or two is not jitter, and the time that a
  /// large frame itself takes is no queue.
  private var margin: Interval {
    func time(of bytes: Int) -> Int { bytes * 1000 / max(rate, Self.assumedRate) }
    let probing = min(Int(roundTrip.milliseconds) / 4, 200)
    let spread = min(jitter / 4 - time(of: 2 * slice), 300)
    // Here a late answer may mean a busy machine, which smaller pieces would only make busier.
    let leeway = isStarved ? 2000 : roundTrip < Self.longPath || sharers > 1 ? 200 : 0
    return .milliseconds(50 + max(probing, spread, leeway) + min(time(of: excess), 500))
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
    } else if load <= min(bounds.lowerBound, slice + slice / 2) {
      // So little is no queue, so the path has become longer. Unless it is asked, it may be a stall.
      let most = drainingSince == nil ? roundTrip * 4 + .milliseconds(500) : longest
      roundTrip = min(trip, most, longest)
    }
  }

  private mutating func resize(arrived: Int = 0) {
    let isLong = roundTrip >= Self.longPath && !isInner && !isStarved
    // A low rate is the path's own only if filling the window has made a queue.
    let isProven = periods.previous.wasFull && isQueueing
    let (rate, margin) = (isProven ? rate : max(rate, Self.assumedRate / sharers), margin)
    func bytes(in time: Interval) -> Int { rate * Int(time.milliseconds) / 1000 }
    // A sender that does not fill it gets room for bursts.
    var wanted = bytes(in: roundTrip * 2 + (wasFull ? margin : .milliseconds(400)))
    if isBulk {
      // Its round trip includes the time that one slice takes, which is no reason for a queue.
      wanted -= min(2 * slice, bytes(in: roundTrip))
    } else if isLong {
      let queue = lastRoundTrip - roundTrip
      let change = queue <= margin * 3 / 5 ? arrived : queue > margin ? -arrived / 4 : 0
      let least = Self.assumedRate / sharers * Int((roundTrip * 2 + margin).milliseconds) / 1000
      let steady = min(bytes(in: roundTrip + margin), max(size + arrived, least))
      wanted = min(wanted, max(steady, size + change))
    }
    size = min(max(wanted, bounds.lowerBound), bounds.upperBound)
    if drainingSince != nil { size = min(slice, bounds.lowerBound) }
    piece = max(min(slice, size), size / (isBulk && sharers == 1 ? 8 : 4))
    if isLong, sharers == 1 { piece = min(piece, max(slice, rate / 8)) }
  }
}
