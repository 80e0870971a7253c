import EightwayWire

/// A connection to an attached peer: its slots, and its path for datagrams.
final class PeerConnection {
  /// The way of an unreliable batch that has had to wait.
  struct Lane {
    let number: Int
    /// Whether the peer has had time to hear of the lane.
    let takesDatagrams: Bool
  }

  let connection: Connection
  let peer: Peer
  var slots: [Slot] = []
  var datagrams: DatagramPath?
  /// Nil until it has to do with the store.
  var store: StoreConnection?
  /// Whether some lane may be waiting for its turn.
  var hasWaiting = false

  let meter: PeerMeter
  /// It counts always, but slows the peer only in a shortage.
  var joinRate = RateLimit()
  /// Nil unless its role has a rate, and since when a frame has waited for that.
  var limiter: RateLimiter?
  var throttledSince: Instant?

  private let context: Context
  private var lastTag: UInt8 = 0
  private var terms: Terms
  private var unreliable = FreshQueue<Lane>()
  /// For those that are not counted as shared with other recipients.
  private(set) var unreliableBytes = 0
  /// Whose turn is next: that of a slot by its place, then the unreliable batches', then the store's.
  private var turn = 0

  init(of peer: Peer, on connection: Connection, told terms: Terms) {
    self.terms = terms
    (self.peer, self.connection, context) = (peer, connection, connection.context)
    meter = PeerMeter(now: context.now)
  }

  func slot(numbered number: Int) -> Slot? { slots.first { $0.number == number } }

  func slot(ofLane lane: Int) -> Slot? { slots.first { $0.tag == lane & 255 } }

  /// Tags go round, so an acknowledgement for a slot that has just ended cannot count for a new one.
  func newTag() -> UInt8 {
    repeat { lastTag &+= 1 } while slot(ofLane: Int(lastTag)) != nil
    return lastTag
  }

  /// False while what it sent by that time may still wait for its turn. A wait for memory has no
  /// end in sight, so that excuses it only for a while. One for its rate is its own doing.
  func isHeard(until time: Instant) -> Bool {
    connection.input.wait == nil || connection.input.wait == .rate
      || connection.input.handledUntil >= time
      || connection.input.wait == .memory && context.now >= time + connection.timeout
  }

  /// For what concerns all its sessions: a change of info, or the end of the connection.
  var membershipShare: Share {
    largestSession?.membershipShare ?? connection.account.membershipShare
  }

  /// For writing its backlog, when the connection has room again.
  var backlogShare: Share { busiestSlot?.session.share ?? connection.account.lightShare }

  private var largestSession: SessionLoad? { slots.lazy.map(\.session).max { $0.size < $1.size } }
  private var busiestSlot: Slot? { slots.max { $0.lastProgress < $1.lastProgress } }

  func send(_ frame: RelayFrame) { connection.send(frame) }

  func tell(_ new: Terms) { if exchange(&terms, with: new) != new { send(.terms(new)) } }

  func refuse(slot: Int, _ failure: Failure) {
    context.refused(connection.address, failure)
    send(.ended(slot: slot, failure))
  }

  /// Whether what waits is no more than one small write.
  var hasSmallOutput: Bool {
    datagrams?.output.isEmpty == false ? datagrams?.output.count == 0 : connection.hasSmallOutput
  }

  /// Whether the peer takes slices and releases.
  var isPaced: Bool { connection.pacer != nil }

  /// How much of `count` bytes of a batch to write at a time.
  func cut(_ count: Int) -> Int {
    count <= context.flow.small ? count : connection.pacer?.cut(count) ?? count
  }

  func deliver(_ batch: Batch, number: Int, lane: Int) {
    store?.tellClockIfBehind()
    RelayFrame.encodeDeliver(lane: lane, number: number, batch: batch, to: &connection.outbox)
    connection.share(batch.bytes)
    context.totals.deliveries += batch.count
    connection.needsFlushUnlessBusy()
  }

  /// A batch up to this size is neither cut nor shared with other recipients.
  var smallBatch: Int { min(context.flow.small, Outbox.smallestShared - 1) }

  /// Writes a slice's worth of a burst of small batches. Returns the index of the next.
  func deliver(_ span: Range<Int>, of log: ReplayLog, lane: Int) -> Int {
    store?.tellClockIfBehind()
    let limit = min(connection.pacer?.window.piece ?? context.flow.batch, Limits.segmentBytes)
    return withUnsafeTemporaryAllocation(byteCount: limit + SmallDeliveries.largest, alignment: 1) {
      var frames = SmallDeliveries(in: $0)
      let (next, messages) = log.deliver(
        span, ofSize: smallBatch, lane: lane, limit: limit, to: &frames)
      connection.outbox.append(frames.bytes, borrowingFrom: context.pool)
      context.totals.deliveries += messages
      connection.needsFlushUnlessBusy()
      return next
    }
  }

  /// Writes the batch, or the slice of it that starts at `offset`. Returns how many bytes that is.
  func deliver(_ batch: Batch, from offset: Int, number: Int, lane: Int) -> Int {
    // A slice is this recipient's own copy, so it stays small however the window has grown.
    let rest = batch.bytes.count - offset
    let count = min(cut(rest), offset > 0 ? min(rest, Limits.segmentBytes) : rest)
    guard count < batch.bytes.count else {
      deliver(batch, number: number, lane: lane)
      return count
    }
    let piece = Piece(of: batch.bytes, at: offset, count: count)
    store?.tellClockIfBehind()
    send(.slice(lane: lane, number: number, piece))
    if piece.isLast { context.totals.deliveries += batch.count }
    return count
  }

  /// Returns false if it had to be shed at once.
  func offerUnreliable(_ batch: Batch, on lane: Lane) -> Bool {
    if !hasWaiting, cut(batch.bytes.count) == batch.bytes.count,
      writeUnreliable(batch, from: 0, on: lane, isAlone: true) > 0
    {
      return true
    }
    let limit = connection.account.isShortOfOutput ? context.flow.slice : context.flow.congestion
    guard unreliable.append(batch, by: lane, limit: limit, now: context.now) else { return false }
    count(batch, isWaiting: true)
    hasWaiting = true
    connection.needsFlush()
    return true
  }

  func echoed(_ mark: Int) {
    guard let pacer = connection.pacer else { return }
    pacer.echoed(mark, isStarved: context.isStarved, at: context.now)
    connection.roundTrip = pacer.window.roundTrip
    if hasWaiting || pacer.isMarkDue { connection.needsFlush() }
  }

  /// Writes, and then refills the outbox with what was waiting for room. Returns the
  /// transport's `deferredWork`.
  func flush() -> Int {
    datagrams?.flush()
    let deferred = connection.flush()
    guard hasWaiting else { return deferred }
    var passed = 0
    while passed < slots.count + 2 {
      let next = turn % (slots.count + 2)
      turn = next + 1
      let isServed =
        next < slots.count
        ? slots[next].serveNext()
        : next == slots.count ? serveUnreliable() : store?.serveNext() == true
      passed = isServed ? 0 : passed + 1
    }
    hasWaiting =
      !unreliable.isEmpty || slots.contains(where: \.hasWaiting) || store?.hasWaiting == true
    return deferred
  }

  /// For the end of the connection, once its slots are closed.
  func close() {
    unreliable.removeAll(shed: shed)
    store.take()?.close()
  }

  /// Writes about a piece's worth, and returns whether it wrote any.
  private func serveUnreliable() -> Bool {
    guard !unreliable.isEmpty else { return false }
    let isAlone = !slots.contains(where: \.hasWaiting)
    var written = 0
    while written < connection.pacer?.window.piece ?? context.flow.batch,
      let entry = unreliable.first(
        at: context.now, roundTrip: connection.roundTrip ?? .zero,
        isWanted: { slot(ofLane: $0.number)?.isPaused == false },
        shed: shed)
    {
      let count = writeUnreliable(
        entry.batch, from: unreliable.offset, on: entry.route, isAlone: isAlone)
      guard count > 0 else { break }
      unreliable.advance(by: count)
      if unreliable.offset == 0 { self.count(entry.batch, isWaiting: false) }
      written += count
    }
    return written > 0
  }

  /// Returns how many bytes of the batch there was room for.
  private func writeUnreliable(_ batch: Batch, from offset: Int, on lane: Lane, isAlone: Bool)
    -> Int
  {
    let size = batch.bytes.count
    guard offset == 0, lane.takesDatagrams, Datagrams.fits(size: size), let datagrams,
      datagrams.isUsable(at: context.now)
    else {
      return connection.hasRoom() ? deliver(batch, from: offset, number: 0, lane: lane.number) : 0
    }
    guard connection.hasRoomForDatagram(mayRunAhead: isAlone) else { return 0 }
    _ = datagrams.output.append(size: size) {
      RelayFrame.encodeDeliver(lane: lane.number, number: 0, batch: batch, to: &$0)
    }
    connection.pacer?.count(size, at: context.now)
    context.totals.deliveries += batch.count
    context.totals.datagramDeliveries += batch.count
    context.totals.sentBytes += size
    if hasSmallOutput { connection.needsFlushUnlessBusy() } else { connection.needsFlush() }
    return size
  }

  private func shed(_ entry: FreshQueue<Lane>.Entry) {
    context.drop(entry.batch.count, because: .shed)
    count(entry.batch, isWaiting: false)
  }

  /// A large batch counts once, however many recipients it waits for.
  private func count(_ batch: Batch, isWaiting: Bool) {
    let (account, bytes) = (connection.account, batch.bytes)
    var change =
      FlowLimits.cost(batchBytes: bytes.count, audience: .everyone) * (isWaiting ? 1 : -1)
    if bytes.count < SharedBatches.smallest {
      unreliableBytes += change
    } else {
      change = isWaiting ? account.sharedBatches.hold(bytes) : -account.sharedBatches.release(bytes)
    }
    account.add(change, to: .output)
  }
}
