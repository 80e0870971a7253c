import EightwayWire

/// A life's numbered batches, each kept until it is confirmed.
struct SendWindow {
  struct Entry {
    var batch: Batch
    let audience: Audience
    /// What the box is to be told of it, if it would not keep it rightly otherwise.
    var note: Note?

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
  /// In one batch, so that under a rate messages trickle and do not come in lumps.
  var mostMessages = Int.max
  /// Batches up to here can no longer grow, because their number has been used for something.
  private var sealed = 0

  init(flow: FlowLimits) { self.flow = flow }

  var latest: Int { confirmed + entries.count }
  var hasUnwritten: Bool { written < latest }

  /// The batches past the allowance. They wait here, or at the relay if they were written before.
  var heldBack: Slice<Queue<Entry>> {
    var (fitting, total) = (entries.count, cost)
    while total > room, fitting > 1 {
      fitting -= 1
      total -= entries[fitting].cost
    }
    return entries.dropFirst(fitting)
  }

  /// A message in pieces enters whole, so it may overfill the window. The rest of it waits here.
  private var room: Int { min(allowance, flow.window) }

  private var isAtAllowance: Bool {
    hasUnwritten && written > confirmed && writtenCost + self[written + 1].cost > room
  }

  subscript(number: Int) -> Entry { entries[number - confirmed - 1] }

  func hasRoom(for bytes: Int) -> Bool { entries.isEmpty || cost + bytes <= flow.window }

  /// Adds to the newest batch if it can, and returns false if the window is full.
  mutating func append(
    _ message: UnsafeRawBufferPointer, topic: Topic, kind: Batch.Kind, audience: Audience,
    note: Note? = nil
  ) -> Bool {
    let size = Batch.size(topic: topic, messageBytes: message.count)
    let most = FlowLimits.cost(batchBytes: size, audience: audience)
    guard hasRoom(for: most) else { return false }
    if !canExtend(by: message.count, topic: topic, audience: audience)
      || self[latest].batch.kind != kind || self[latest].note != note
    {
      append(Entry(batch: Batch(topic: topic, kind: kind), audience: audience, note: note))
    }
    cost += Self.append(message, to: &entries[entries.count - 1].batch)
    // Two pieces of a transfer in one batch would be acknowledged only together.
    if kind == .signals, message.count >= flow.releasable { sealed = latest }
    if let note, note.kind != .messages { sealed = latest }
    return true
  }

  /// Adds a large message: in pieces for `audience`, and whole for the `others`, who cannot put
  /// pieces together. Returns false if the window is full.
  mutating func append(
    inPieces message: UnsafeRawBufferPointer, topic: Topic, audience: Audience, others: Audience?,
    note: Note?
  ) -> Bool {
    guard hasRoom(for: message.count) else { return false }
    for offset in stride(from: 0, to: message.count, by: flow.piece) {
      var batch = Batch(topic: topic, kind: .pieces)
      Piece(of: message, at: offset, count: flow.piece).message.withUnsafeBytes {
        batch.append($0)
      }
      append(Entry(batch: batch, audience: audience, note: note))
    }
    if let others {
      var batch = Batch(topic: topic)
      batch.append(message)
      append(Entry(batch: batch, audience: others))
    }
    sealed = latest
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

  /// Frees the room of a batch that its one recipient has. Returns that recipient's ref.
  mutating func release(_ number: Int) throws(Failure) -> Int? {
    guard number <= written else { throw .violation("batch \(number) is released but not sent") }
    guard number > confirmed, case .listed(let refs) = self[number].audience, refs.count == 1
    else { return nil }
    let placeholder = Entry(batch: .placeholder, audience: .listed([]))
    let freed =
      exchange(&entries[number - confirmed - 1], with: placeholder).cost - placeholder.cost
    (cost, writtenCost) = (cost - freed, writtenCost - freed)
    return refs[0]
  }

  private mutating func append(_ entry: Entry) {
    entries.append(entry)
    cost += entry.cost
  }

  private func canExtend(by size: Int, topic: Topic, audience: Audience) -> Bool {
    guard sealed < latest else { return false }
    let newest = self[latest]
    return newest.batch.bytes.count + size <= flow.batch && newest.batch.topic == topic
      && newest.audience == audience
      && (newest.batch.count < mostMessages || newest.batch.ratedCount < mostMessages)
  }

  private static func append(_ message: UnsafeRawBufferPointer, to batch: inout Batch) -> Int {
    let before = batch.bytes.count
    batch.append(message)
    return batch.bytes.count - before
  }
}
