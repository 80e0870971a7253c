import EightwayWire

/// Measures one link with marks: its round trip, its traffic, and what it costs a route.
struct LinkMeter {
  private struct Mark {
    let number: Int
    let time: Instant
    let isPadded: Bool
  }

  /// What any hop costs, so that of two fast ways the one with fewer hops wins.
  private static let hopCost = 4
  private static let keptSamples = 32
  /// A cost rises at once, but falls only after this. So routes do not flap.
  private static let holdDown = Interval.seconds(60)

  /// The shortest of the last few. Nil if the other end does not echo.
  var roundTrip: Interval? { trips.min() }
  /// In bytes a second, between the last two marks.
  private(set) var rates = (sent: 0, received: 0)
  /// About how many milliseconds one full packet and its answer take, losses included.
  private(set) var cost = Self.hopCost
  var bytes = (sent: 0, received: 0)

  private let packetBytes: Int
  private var marks = Queue<Mark>()
  private var lastMark: (number: Int, time: Instant)
  private var lastPadded: Instant?
  private var trips = Queue<Interval>()
  private var samples = Queue<Int>()
  private var lastChange = Instant.zero

  init(packetBytes: Int, now: Instant) { (self.packetBytes, lastMark) = (packetBytes, (0, now)) }

  var lastNumber: Int { lastMark.number }

  /// A bad link that reconnects must not win the route back by that alone.
  mutating func inherit(cost: Int, since end: Instant) { (self.cost, lastChange) = (cost, end) }

  func isMarkDue(every interval: Interval, at now: Instant) -> Bool {
    now >= lastMark.time + interval
  }

  /// It is padded only if the link `competes` with another way, and has had no traffic to judge by.
  mutating func mark(competes: Bool, at now: Instant) -> LinkFrame {
    let elapsed = Int((now - lastMark.time).milliseconds)
    if elapsed >= 500 {
      rates = (bytes.sent * 1000 / elapsed, bytes.received * 1000 / elapsed)
      bytes = (0, 0)
    }
    let isRested = samples.count < 4 || lastPadded.map { now >= $0 + .seconds(5) } != false
    let isPadded = competes && isQuiet && isRested
    if isPadded { lastPadded = now }
    lastMark = (lastMark.number + 1, now)
    if marks.count == Self.keptSamples { marks.dequeue() }
    marks.append(Mark(number: lastMark.number, time: now, isPadded: isPadded))
    return .mark(lastMark.number, padding: Array(repeating: 0, count: isPadded ? packetBytes : 0))
  }

  /// Returns whether the cost has changed.
  mutating func echoed(_ number: Int, at now: Instant) -> Bool {
    guard let mark = marks.first(where: { $0.number == number }) else { return false }
    marks.removeAll { $0.number <= number }
    let trip = now - mark.time
    if trips.count == 4 { trips.dequeue() }
    trips.append(trip)

    var sample = Int(trip.milliseconds)
    if !isQuiet {
      // Its own queue must not count against a link that is in use, or traffic would swing to and
      // fro. The pace of its traffic does.
      sample = min(sample, packetBytes * 1000 / max(1, rates.sent, rates.received))
      sample = max(sample, cost - Self.hopCost)
    }
    // Only a padded mark on a quiet link can show that it is good.
    guard mark.isPadded || !isQuiet || sample > 2 * cost else { return false }
    if samples.count == Self.keptSamples { samples.dequeue() }
    samples.append(sample)
    let new = min(Self.hopCost + mean, Limits.linkCost)
    let isChanged = new >= 2 * cost + 1 || 2 * new <= cost && now >= lastChange + Self.holdDown
    guard isChanged else { return false }
    (cost, lastChange) = (new, now)
    return true
  }

  private var isQuiet: Bool { max(rates.sent, rates.received) < packetBytes }

  /// Without the highest, which may be a hiccup.
  private var mean: Int {
    samples.count < 3 ? 0 : (samples.reduce(0, +) - (samples.max() ?? 0)) / (samples.count - 1)
  }
}
