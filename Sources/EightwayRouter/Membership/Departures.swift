import EightwayWire

/// How a life ended, as far as this relay knows.
struct Departure {
  let life: Life
  let session: SessionID
  let reason: Reason
  /// Who may lack some of its messages.
  var shortfalls: [Shortfall] = []
}

/// The lives that lately ended. They tell a peer that was away who left meanwhile, and a replaced
/// life not to come back.
struct Departures {
  private typealias Entry = (departure: Departure, wasLocal: Bool, expiry: Instant)

  private var entries = BoundedMap<Life, Entry>(capacity: 16_384)

  subscript(life: Life) -> Departure? { entries[life]?.departure }

  mutating func add(_ departure: Departure, wasLocal: Bool, grace: Interval, now: Instant) {
    while let oldest = entries.oldest, oldest.value.expiry <= now { entries.remove(oldest.key) }
    var departure = departure
    departure.shortfalls = Array(departure.shortfalls.prefix(32))
    // Whoever was away for it is back by then, or has been given up.
    entries.insert((departure, wasLocal, now + grace + .seconds(120)), for: departure.life)
  }

  mutating func forget(_ life: Life) { entries.remove(life) }

  /// Those of this relay's own members that are over for good.
  func localAndFinal(at now: Instant) -> [Departure] {
    entries.values.filter { $0.wasLocal && $0.departure.reason.isFinal && $0.expiry > now }
      .map(\.departure)
  }
}

extension Reason {
  /// Whether a life that ends so is over for good. One that only timed out, say, may come back.
  var isFinal: Bool { self == .left || self == .replaced }
}
