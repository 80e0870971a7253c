import EightwayPlatform

/// Decides when each sender sends. Times are in nanoseconds.
struct Pacer {
  /// Past this many sends that wait, the system is plainly not keeping up.
  private static let backlogLimit = 1 << 16

  /// How late the generator itself got round to each send.
  private(set) var lag = Histogram()
  /// Sends left out because their sender was too far behind.
  private(set) var skipped = 0

  private let scenario: Scenario
  /// Shuffled, so that the peers of one session do not send in a clump.
  private let senders: [Participant]
  private let start: Int
  private let end: Int
  private var tick = 0
  /// Only so many are made in one turn, so that arrivals are read in between.
  private var quota = 0
  private var lastRefill: Int

  init(_ scenario: Scenario, senders: [Participant], from start: Int, to end: Int) {
    (self.scenario, self.senders) = (scenario, senders.shuffled())
    (self.start, self.end, lastRefill) = (start, end, start)
  }

  mutating func beginTurn() { quota = max(32, senders.count) }

  /// Makes the sends that are due, and returns when the next is; `Int.max` if there is none.
  mutating func advance(to now: Int) -> Int {
    switch scenario.rate {
    case _ where senders.isEmpty: return .max
    case .perSecond(let rate): return keep(gap: 1e9 / rate / Double(senders.count), at: now)
    case _ where now >= end: return .max
    case .flatOut:
      refill(at: now)
      return now + 10_000_000
    case .echo:
      for sender in senders where tick == 0 && sender.place == 0 { sender.send(due: now) }
      tick = 1
      return now
    }
  }

  private mutating func keep(gap: Double, at now: Int) -> Int {
    var due: Int { start + Int(Double(tick) * gap) }
    while quota > 0, due <= now, due < end {
      let sender = senders[tick % senders.count]
      lag.record(now - due)
      if sender.backlog.count < Self.backlogLimit { sender.send(due: due) } else { skipped += 1 }
      (tick, quota) = (tick + 1, quota - 1)
    }
    guard now > end + 1_000_000_000 else { return due < end ? due : .max }
    let rest = max(0, Int(Double(end - start) / gap) - tick)
    (skipped, tick) = (skipped + rest, tick + rest)
    return .max
  }

  private mutating func refill(at now: Int) {
    let sharers = max(1, senders.count / scenario.sessions)
    let quarter = max(1, min(8192, (2 << 20) / scenario.size) / 4 / sharers)
    // An unreliable message that is lost never opens the window.
    let isStalled = !scenario.isReliable && now - lastRefill > 100_000_000
    for sender in senders where sender.canSend && sender.backlog.isEmpty {
      let quarters = isStalled ? 1 : (4 * quarter - sender.lead) / quarter
      guard quarters > 0 else { continue }
      sender.send(quarters * quarter, due: now)
      lastRefill = now
    }
  }
}
