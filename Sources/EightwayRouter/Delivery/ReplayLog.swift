import EightwayWire

/// One sender's unconfirmed batches, each stored once however many recipients it has.
///
/// Each recipient *holds* the oldest batch that it is owed. Whatever precedes the first held
/// batch is confirmed, so an acknowledgement costs the same in a session of any size.
struct ReplayLog {
  struct Entry {
    let number: Int
    let batch: Batch
    let audience: Audience
    var holders = 0
    /// The cost of all batches up to and with this one.
    fileprivate(set) var end = 0

    var cost: Int { FlowLimits.cost(batchBytes: batch.bytes.count, audience: audience) }
  }

  private var entries = Queue<Entry>()
  /// The number of the newest batch seen, or 0.
  private(set) var last = 0
  private(set) var cost = 0
  private var confirmedCost = 0

  var hasConfirmable: Bool { !entries.isEmpty && entries[0].holders == 0 }

  subscript(number: Int) -> Entry { entries[index(from: number)] }

  /// The oldest batch after `number`, up to `end`, that is wanted.
  func first(after number: Int, through end: Int = .max, where isWanted: (Entry) -> Bool) -> Entry?
  {
    guard number < min(end, last) else { return nil }
    for index in index(from: number + 1)..<entries.count {
      let entry = entries[index]
      if entry.number > end { break }
      if isWanted(entry) { return entry }
    }
    return nil
  }

  mutating func append(_ entry: Entry, window: Int) throws(Failure) {
    guard entries.isEmpty || cost + entry.cost <= window else {
      throw .violation("more than the window of \(window) bytes is unconfirmed")
    }
    var entry = entry
    last = entry.number
    cost += entry.cost
    entry.end = confirmedCost + cost
    entries.append(entry)
  }

  /// Whether a sender with that allowance would have written `entry` by now.
  func fits(_ entry: Entry, in allowance: Int) -> Bool {
    entry.end - confirmedCost <= max(allowance, entries.first?.cost ?? 0)
  }

  mutating func moveHold(from old: Int?, to new: Int?) {
    if let old { entries[index(from: old)].holders -= 1 }
    if let new { entries[index(from: new)].holders += 1 }
  }

  /// Forgets the batches that nobody is owed any more, and returns the last of their numbers.
  mutating func confirm(recycling pool: BufferPool) -> Int? {
    var confirmed: Int?
    while hasConfirmable, let entry = entries.dequeue() {
      cost -= entry.cost
      confirmedCost = entry.end
      confirmed = entry.number
      pool.give(entry.batch.bytes)
    }
    return confirmed
  }

  /// The place of the first batch numbered `number` or more. Only a mirror's log has holes.
  private func index(from number: Int) -> Int {
    var (low, high) = (max(0, entries.count - 1 - max(-1, last - number)), entries.count)
    if low < high, entries[low].number >= number { return low }
    while low < high {
      let middle = (low + high) / 2
      if entries[middle].number < number { low = middle + 1 } else { high = middle }
    }
    return low
  }
}
