/// Unreliable batches that wait for room. They wait only briefly: one that is late is shed.
@usableFromInline
package struct FreshQueue<Route> {
  package struct Entry {
    package let batch: Batch
    package let route: Route
    var since: Instant?
  }

  private var entries = Queue<Entry>()
  @usableFromInline package private(set) var cost = 0
  /// How much of the first has gone in slices.
  package private(set) var offset = 0

  package init() {}

  @inlinable package var isEmpty: Bool { cost == 0 }

  /// Returns false if `limit` bytes wait already. With no `now`, its wait counts from the next look.
  package mutating func append(_ batch: Batch, by route: Route, limit: Int, now: Instant?) -> Bool {
    guard cost < limit else { return false }
    entries.append(Entry(batch: batch, route: route, since: now))
    cost += Self.cost(of: batch)
    return true
  }

  /// The first that is fresh and still wanted. Those before it go to `shed`.
  package mutating func first(
    at now: Instant, roundTrip: Interval, isWanted: (Route) -> Bool, shed: (Entry) -> Void
  ) -> Entry? {
    for index in (0..<entries.count).reversed() {
      guard entries[index].since == nil else { break }
      entries[index].since = now
    }
    while let entry = entries.first {
      // Room comes back once a round trip. One that is partly sent is worth a longer wait.
      let lifetime =
        offset > 0 ? .seconds(2) : .milliseconds(300) + min(roundTrip, .milliseconds(700))
      if now < (entry.since ?? now) + lifetime, isWanted(entry.route) { return entry }
      removeFirst()
      shed(entry)
    }
    return nil
  }

  /// So many more bytes of the first have been sent.
  package mutating func advance(by count: Int) {
    offset += count
    if offset >= entries[0].batch.bytes.count { removeFirst() }
  }

  package mutating func removeAll(shed: (Entry) -> Void) {
    exchange(&self, with: FreshQueue()).entries.forEach(shed)
  }

  private mutating func removeFirst() {
    if let entry = entries.dequeue() { (cost, offset) = (cost - Self.cost(of: entry.batch), 0) }
  }

  private static func cost(of batch: Batch) -> Int {
    FlowLimits.cost(batchBytes: batch.bytes.count, audience: .everyone)
  }
}
