/// Who in one session is owed which messages, and what became of each. Peers are numbered from 0,
/// and the senders come first.
struct Ledger {
  struct Counts {
    var sent = 0
    /// Deliveries that should happen, and those that did, each counted once.
    var owed = 0
    var delivered = 0
    /// Passed over by a later message, and still not come.
    var skipped = 0
    var repeated = 0
    var reordered = 0
    var damaged = 0

    static func + (a: Counts, b: Counts) -> Counts {
      Counts(
        sent: a.sent + b.sent, owed: a.owed + b.owed, delivered: a.delivered + b.delivered,
        skipped: a.skipped + b.skipped,
        repeated: a.repeated + b.repeated, reordered: a.reordered + b.reordered,
        damaged: a.damaged + b.damaged)
    }
  }

  private static let closed = -1

  let size: Int
  let senders: Int
  private(set) var counts = Counts()
  private(set) var sent: [Int]
  private var audience: [Int]
  /// The number that each reader is due next from each sender.
  private var next: [Int]
  private var missing: [Int: RangeSet<Int>] = [:]
  /// For accounts whose sender has left: the number that it would have sent next.
  private var ends: [Int: Int] = [:]
  private var isLeaving: [Bool]

  init(size: Int, senders: Int) {
    (self.size, self.senders) = (size, senders)
    sent = Array(repeating: 0, count: senders)
    audience = sent
    next = Array(repeating: Self.closed, count: size * senders)
    isLeaving = Array(repeating: false, count: size)
  }

  /// A new peer takes that place.
  mutating func replace(_ peer: Int) { isLeaving[peer] = false }

  /// The sender has learned of the reader, which is owed whatever it sends from now. A roster may
  /// still show a peer that has begun to leave, and that one is owed nothing.
  mutating func open(from sender: Int, to reader: Int) {
    guard sender < senders, sender != reader, !isLeaving[sender], !isLeaving[reader] else { return }
    let account = reader * senders + sender
    if let end = ends.removeValue(forKey: account) {
      skip(to: end, in: account)
    } else if next[account] != Self.closed {
      return
    }
    next[account] = sent[sender]
    audience[sender] += 1
  }

  /// The peer is leaving. What is on its way to it is excused, but what it sent must still arrive.
  mutating func close(_ peer: Int) {
    guard !exchange(&isLeaving[peer], with: true) else { return }
    for sender in 0..<senders {
      let account = peer * senders + sender
      let (expected, end) = (exchange(&next[account], with: Self.closed), ends[account].take())
      guard expected != Self.closed else { continue }
      if end == nil { audience[sender] -= 1 }
      missing[account] = nil
      counts.owed -= (end ?? sent[sender]) - expected
    }
    guard peer < senders else { return }
    for account in stride(from: peer, to: next.count, by: senders)
    where next[account] != Self.closed && ends[account] == nil {
      ends[account] = sent[peer]
    }
    audience[peer] = 0
  }

  mutating func recordSend(by sender: Int) {
    sent[sender] += 1
    counts.sent += 1
    counts.owed += audience[sender]
  }

  /// Returns whether this was the message's first coming. Nil stands for a damaged one.
  mutating func recordArrival(of testMessage: TestMessage?, at reader: Int) -> Bool {
    guard let testMessage, testMessage.sender < senders else {
      counts.damaged += 1
      return false
    }
    let account = reader * senders + testMessage.sender
    let expected = next[account]
    guard expected != Self.closed else { return false }
    let number = expected + Int(Int32(truncatingIfNeeded: testMessage.number - expected))
    if number != expected, !recordStray(number, from: testMessage.sender, in: account) {
      return false
    }
    next[account] = max(expected, number + 1)
    counts.delivered += 1
    return true
  }

  /// How many messages the sender is ahead of its slowest reader.
  func lead(of sender: Int) -> Int {
    stride(from: sender, to: next.count, by: senders).reduce(0) {
      next[$1] == Self.closed ? $0 : max($0, ends[$1, default: sent[sender]] - next[$1])
    }
  }

  private mutating func recordStray(_ number: Int, from sender: Int, in account: Int) -> Bool {
    if number >= sent[sender] {
      counts.damaged += 1
    } else if number > next[account] {
      skip(to: number, in: account)
      return true
    } else if missing[account]?.contains(number) == true {
      missing[account]?.remove(contentsOf: number..<number + 1)
      counts.skipped -= 1
      counts.reordered += 1
      return true
    } else {
      counts.repeated += 1
    }
    return false
  }

  private mutating func skip(to number: Int, in account: Int) {
    guard number > next[account] else { return }
    missing[account, default: RangeSet()].insert(contentsOf: next[account]..<number)
    counts.skipped += number - next[account]
    // Under steady loss the oldest holes are given up, so that a long run stays small.
    if missing[account]?.ranges.count ?? 0 > 1024, let oldest = missing[account]?.ranges.first {
      missing[account]?.remove(contentsOf: oldest)
    }
  }
}
