import EightwayWire

/// A life's numbered batches, each kept until it is confirmed.
struct SendWindow {
  struct Entry {
    var batch: Batch
    let audience: Audience

    var cost: Int { FlowLimits.cost(batchBytes: batch.bytes.count, audience: audience) }
  }

  private let flow: FlowLimits
  private var entries = Queue<Entry>()
  private(set) var cost = 0
  private(set) var confirmed = 0
  /// The newest batch written on this connection.
  private var written = 0
  /// The cost of those that are written and unconfirmed, and the most that the relay allows.
  private var writtenCost = 0
  var allowance = Int.max
  /// Batches up to here can no longer grow, because their number has been used for something.
  private var sealed = 0

  init(flow: FlowLimits) { self.flow = flow }

  var latest: Int { confirmed + entries.count }
  var hasUnwritten: Bool { written < latest }

  /// The batches past the allowance. They wait here, or at the relay if they were written before.
  var heldBack: Slice<Queue<Entry>> {
    var (fitting, total) = (entries.count, cost)
    while total > allowance, fitting > 1 {
      fitting -= 1
      total -= entries[fitting].cost
    }
    return entries.dropFirst(fitting)
  }

  private var isAtAllowance: Bool {
    hasUnwritten && written > confirmed && writtenCost + self[written + 1].cost > allowance
  }

  subscript(number: Int) -> Entry { entries[number - confirmed - 1] }

  /// Adds to the newest batch if it can, and returns false if the window is full.
  mutating func append(
    _ message: UnsafeRawBufferPointer, topic: Topic, kind: Batch.Kind, audience: Audience
  ) -> Bool {
    let size = Batch.size(topic: topic, messageBytes: message.count)
    let most = FlowLimits.cost(batchBytes: size, audience: audience)
    guard entries.isEmpty || cost + most <= flow.window else { return false }
    if !canExtend(by: message.count, topic: topic, audience: audience)
      || self[latest].batch.kind != kind
    {
      let entry = Entry(batch: Batch(topic: topic, kind: kind), audience: audience)
      entries.append(entry)
      cost += entry.cost
    }
    cost += Self.append(message, to: &entries[entries.count - 1].batch)
    return true
  }

  /// The latest number, with the promise that any further message gets a higher one.
  mutating func seal() -> Int {
    sealed = latest
    return sealed
  }

  mutating func nextToWrite() -> (number: Int, entry: Entry)? {
    guard hasUnwritten, !isAtAllowance else { return nil }
    written += 1
    writtenCost += self[written].cost
    sealed = max(sealed, written)
    return (written, self[written])
  }

  mutating func rewind() { (written, writtenCost) = (confirmed, 0) }

  mutating func confirm(_ number: Int) throws(Failure) {
    guard number <= written else { throw .violation("batch \(number) is confirmed but not sent") }
    while confirmed < number, let entry = entries.dequeue() {
      confirmed += 1
      cost -= entry.cost
      writtenCost -= entry.cost
    }
  }

  private func canExtend(by size: Int, topic: Topic, audience: Audience) -> Bool {
    guard sealed < latest else { return false }
    let newest = self[latest]
    return newest.batch.bytes.count + size <= flow.batch && newest.batch.topic == topic
      && newest.audience == audience
  }

  private static func append(_ message: UnsafeRawBufferPointer, to batch: inout Batch) -> Int {
    let before = batch.bytes.count
    batch.append(message)
    return batch.bytes.count - before
  }
}
