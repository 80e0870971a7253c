import EightwayWire

/// One sender's unconfirmed batches, each stored once however many recipients it has.
///
/// Each recipient *holds* the oldest batch that it is owed. Whatever precedes the first held
/// batch is confirmed, so an acknowledgement costs the same in a session of any size.
struct ReplayLog {
  struct Entry {
    let batch: Batch
    let audience: Audience
    var holders = 0

    var cost: Int { FlowLimits.cost(batchBytes: batch.bytes.count, audience: audience) }
  }

  private var entries = Queue<Entry>()
  /// The number of the newest batch seen, or 0.
  private(set) var last = 0
  private(set) var cost = 0

  /// The number of the oldest batch held; past `last` when there is none.
  var first: Int { last - entries.count + 1 }

  subscript(number: Int) -> Entry { entries[number - first] }

  /// The first batch may have any number, since the sender resumes where it was confirmed.
  mutating func append(_ entry: Entry, number: Int, window: Int) throws(Failure) {
    guard last == 0 || number == last + 1 else {
      throw .violation("batch \(number) does not follow \(last)")
    }
    guard entries.isEmpty || cost + entry.cost <= window else {
      throw .violation("more than the window of \(window) bytes is unconfirmed")
    }
    entries.append(entry)
    last = number
    cost += entry.cost
  }

  mutating func moveHold(from old: Int?, to new: Int?) {
    let first = first
    if let old { entries[old - first].holders -= 1 }
    if let new { entries[new - first].holders += 1 }
  }

  /// Forgets the batches that nobody is owed any more, and returns the last of their numbers.
  mutating func confirm() -> Int? {
    let before = first
    while entries.first?.holders == 0, let entry = entries.dequeue() { cost -= entry.cost }
    return first > before ? first - 1 : nil
  }
}
