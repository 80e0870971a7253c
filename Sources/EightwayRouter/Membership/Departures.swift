import EightwayWire

/// How a life ended, as far as this relay knows.
struct Departure {
  let life: Life
  let session: SessionID
  let reason: Reason
  /// Who may lack some of its messages, in the order of their lives.
  fileprivate(set) var shortfalls: [Shortfall]

  init(life: Life, session: SessionID, reason: Reason, shortfalls: [Shortfall] = []) {
    (self.life, self.session, self.reason) = (life, session, reason)
    self.shortfalls = shortfalls.sorted { $0.recipient < $1.recipient }
  }

  /// The last batch that `reader` should have, if it may lack any, or 0.
  func due(to reader: Life) -> Int {
    let found = shortfalls[shortfalls.firstIndex(ofSorted: { $0.recipient >= reader })...].first
    return found?.recipient == reader ? found?.number ?? 0 : 0
  }
}

/// The lives that lately ended. They tell a peer that was away who left meanwhile, and a replaced
/// life not to come back.
struct Departures {
  private typealias Entry = (departure: Departure, wasLocal: Bool, expiry: Instant)

  private var entries = BoundedMap<Life, Entry>(capacity: .max)
  private var bytes = 0

  subscript(life: Life) -> Departure? { entries[life]?.departure }

  /// The oldest make way, so that all take at most `room` bytes.
  mutating func add(
    _ departure: Departure, wasLocal: Bool, grace: Interval, room: Int, now: Instant
  ) {
    var departure = departure
    departure.shortfalls = Array(departure.shortfalls.prefix(32))
    forget(departure.life)
    bytes += Self.cost(departure)
    while let oldest = entries.oldest,
      oldest.value.expiry <= now || bytes > room || entries.count >= 16_384
    {
      forget(oldest.key)
    }
    // Whoever was away for it is back by then, or has been given up.
    entries.insert((departure, wasLocal, now + grace + .seconds(120)), for: departure.life)
  }

  mutating func forget(_ life: Life) {
    if let entry = entries.remove(life) { bytes -= Self.cost(entry.departure) }
  }

  /// Those of this relay's own members that are over for good.
  func localAndFinal(at now: Instant) -> [Departure] {
    entries.values.filter { $0.wasLocal && $0.departure.reason.isFinal && $0.expiry > now }
      .map(\.departure)
  }

  private static func cost(_ departure: Departure) -> Int { 400 + 32 * departure.shortfalls.count }
}

extension Reason {
  /// Whether a life that ends so is over for good. One that only timed out, say, may come back.
  var isFinal: Bool { self == .left || self == .replaced || self == .kicked }
}

extension Life: Comparable {
  package static func < (lhs: Life, rhs: Life) -> Bool {
    (lhs.peer, lhs.number) < (rhs.peer, rhs.number)
  }
}
