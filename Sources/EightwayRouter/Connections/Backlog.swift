import EightwayWire

/// What a connection has yet to get to the system, and what that counts against the memory limit.
struct Backlog {
  /// In the transport.
  private(set) var bytes = 0

  private var charge: Charge
  /// How many bytes the transport has been given in all.
  private var written = 0
  /// The large batches that are still referred to, each with its end in the stream.
  private var shared = Queue<(end: Int, batch: [UInt8])>()
  /// How much of the backlog and the outbox lies in those.
  private var sharedBytes = 0

  init(of account: Account) { charge = Charge(.output, to: account) }

  var account: Account { charge.account }

  /// With its part of the batches that it shares.
  var heldBytes: Int {
    shared.reduce(charge.bytes) { $0 + account.sharedBatches.part(of: $1.batch) }
  }

  /// Before it has been given any batch.
  mutating func move(to account: Account) { charge.move(to: account) }

  mutating func count(outbox: Int) { charge.set(bytes + outbox - sharedBytes) }

  mutating func share(_ batch: [UInt8], endingAt outbox: Int) {
    shared.append((written + outbox, batch))
    sharedBytes += batch.count
    account.add(account.sharedBatches.hold(batch), to: .output)
  }

  /// `count` is what was in the outbox, which is empty now.
  mutating func wrote(_ count: Int, to transport: any Transport) {
    (written, bytes) = (written + count, transport.backlog)
    if !shared.isEmpty {
      let done = written - (bytes - transport.copiedBytes)
      while let first = shared.first, first.end <= done { releaseFirst() }
      sharedBytes = shared.reduce(0) { $0 + min($1.batch.count, $1.end - done) }
    }
    self.count(outbox: 0)
  }

  mutating func removeAll() {
    while !shared.isEmpty { releaseFirst() }
    (bytes, sharedBytes) = (0, 0)
    charge.set(0)
  }

  private mutating func releaseFirst() {
    guard let batch = shared.dequeue()?.batch else { return }
    account.add(-account.sharedBatches.release(batch), to: .output)
  }
}
