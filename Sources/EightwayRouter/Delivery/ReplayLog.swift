import EightwayWire

/// One sender's unconfirmed batches, each stored once however many recipients it has.
///
/// Each recipient *holds* the oldest batch that it is owed. Whatever precedes the first held
/// batch is confirmed, so an acknowledgement costs the same in a session of any size.
struct ReplayLog {
  /// Unlike an index, it stays the same as older batches are confirmed. It wraps around.
  typealias Position = UInt32

  struct Entry {
    let number: Int
    let batch: Batch
    let audience: Audience
    /// It is large, and for one recipient and no store.
    let isReleasable: Bool
    /// It has the topic and the audience of the one before it, and so the same recipients.
    fileprivate(set) var continuesBurst = false
    var holders = 0
    /// The cost of all batches up to and with this one, as they came.
    fileprivate var end = 0

    init(number: Int, batch: Batch, audience: Audience, isNoted: Bool, flow: FlowLimits) {
      (self.number, self.batch, self.audience) = (number, batch, audience)
      isReleasable = !isNoted && audience.listedCount == 1 && batch.bytes.count >= flow.releasable
    }

    fileprivate init(standingFor entry: Entry) {
      (number, batch, audience, isReleasable) = (entry.number, .placeholder, .listed([]), false)
      (holders, end) = (entry.holders, entry.end)
    }

    var cost: Int { FlowLimits.cost(batchBytes: batch.bytes.count, audience: audience) }
    var heldBytes: Int { cost + overhead }
    /// What the rounding up of its buffer takes besides. Its real capacity would vary from run to run.
    fileprivate var overhead: Int { BufferPool.size(for: batch.bytes.count) - batch.bytes.count }
  }

  private var entries = Queue<Entry>()
  private var start: Position = 0
  /// The number of the newest batch seen, or 0.
  private(set) var last = 0
  private(set) var cost = 0
  private var overhead = 0
  private var end = 0
  private(set) var releasableCount = 0
  /// Batches from this number on wait for the store, whoever has acknowledged them.
  var barrier = Int.max

  var count: Int { entries.count }
  /// What it takes of the relay's memory.
  var heldBytes: Int { cost + overhead }
  var hasConfirmable: Bool {
    !entries.isEmpty && entries[0].holders == 0 && entries[0].number < barrier
  }

  subscript(index: Int) -> Entry { _read { yield entries[index] } }

  func position(of index: Int) -> Position { start &+ Position(truncatingIfNeeded: index) }
  func index(of position: Position) -> Int { Int(position &- start) }

  /// That of the first batch with a higher number. Only a mirror's log has holes.
  func index(after number: Int) -> Int {
    guard number < last else { return count }
    let low = max(0, count - (last - number))
    if low < count, entries[low].number > number { return low }
    return entries.firstIndex(ofSorted: { $0.number > number })
  }

  func cost(of span: Range<Int>) -> Int {
    guard let first = span.first, let last = span.last else { return 0 }
    return entries[last].end - entries[first].end + entries[first].cost
  }

  func wouldContinueBurst(_ batch: Batch, to audience: Audience) -> Bool {
    count > 0 && entries[count - 1].audience == audience
      && entries[count - 1].batch.topic == batch.topic
  }

  mutating func append(_ entry: consuming Entry, continuesBurst: Bool, window: Int) throws(Failure)
  {
    guard entries.isEmpty || cost + entry.cost <= window else {
      throw .violation("more than the window of \(window) bytes is unconfirmed")
    }
    (last, cost, overhead) = (entry.number, cost + entry.cost, overhead + entry.overhead)
    end += entry.cost
    (entry.end, entry.continuesBurst) = (end, continuesBurst)
    if entry.isReleasable { releasableCount += 1 }
    entries.append(entry)
  }

  /// Writes the first of `span`, and those after it that continue its burst and have at most `size`
  /// bytes, until `limit` bytes are written. Returns the next index, and how many messages that was.
  func deliver(
    _ span: Range<Int>, ofSize size: Int, lane: Int, limit: Int, to frames: inout SmallDeliveries
  ) -> (next: Int, messages: Int) {
    var (index, messages) = (span.lowerBound, 0)
    repeat {
      frames.add(entries[index].batch.bytes, number: entries[index].number, lane: lane)
      messages += entries[index].batch.count
      index += 1
    } while index < span.upperBound && frames.count < limit && entries[index].continuesBurst
      && entries[index].batch.bytes.count <= size
    return (index, messages)
  }

  /// Whether a sender with that allowance would have written that batch by now.
  func fits(_ index: Int, in allowance: Int) -> Bool {
    index == 0 || cost - (end - entries[index].end) <= allowance
  }

  mutating func moveHold(from old: Int?, to new: Int?) {
    if let old { entries[old].holders -= 1 }
    if let new { entries[new].holders += 1 }
  }

  /// Puts a placeholder in its place, and returns the cost that this frees.
  mutating func release(_ index: Int, recycling pool: BufferPool) -> Int {
    let new = Entry(standingFor: entries[index])
    let old = exchange(&entries[index], with: new)
    (cost, overhead) = (cost + new.cost - old.cost, overhead + new.overhead - old.overhead)
    releasableCount -= 1
    pool.give(old.batch.bytes)
    return old.cost - new.cost
  }

  /// Forgets the batches that nobody is owed any more, and returns the last of their numbers.
  mutating func confirm(recycling pool: BufferPool) -> Int? {
    var confirmed: Int?
    while hasConfirmable, let entry = entries.dequeue() {
      (cost, overhead, start) = (cost - entry.cost, overhead - entry.overhead, start &+ 1)
      confirmed = entry.number
      if entry.isReleasable { releasableCount -= 1 }
      pool.give(entry.batch.bytes)
    }
    return confirmed
  }
}
