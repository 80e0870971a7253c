import EightwayWire

/// A stream of frames each way, and whether the other end is alive. What the frames mean is up to
/// its role: see `PeerConnection` and `Link`.
package final class Connection: IdentityHashable {
  enum Role {
    case admitting(Admission)
    case greeting(LinkGreeting)
    case peer(PeerConnection)
    case link(Link)
    case closed(Failure)
  }

  /// How often an established connection is written to, and how long it may be silent.
  struct Liveness {
    static let peer = Liveness(heartbeat: Limits.heartbeat, timeout: .seconds(10))
    static let link = Liveness(heartbeat: .seconds(1), timeout: .seconds(4))

    enum Mode {
      case pinging
      /// It is sent no pings, and is expected to send none. `FleetWatch` asks it for answers.
      case asking
      /// Likewise, and it owes no answer, so its silence says nothing.
      case resting
    }

    let heartbeat: Interval
    let timeout: Interval
    var mode = Mode.pinging
  }

  /// Messages wait for room, but roster changes cannot. An end that lets this much pile up goes.
  static let backlogLimit = 32 << 20
  /// So much is worth a write of its own, since it fills a TLS record.
  private static let fullRecord = 16_000
  /// All the room that there is in a shortage.
  private static let smallOutput = 4000
  /// Echoes cannot be counted on while a larger frame is coming ahead of them.
  private static let largeFrame = 32 << 10

  let address: String
  /// A link on it carries only what is between its two ends, and no other relay is told of it.
  let isLeaf: Bool
  let context: Context
  /// The role holds the connection in turn, until it is closed.
  var role: Role
  /// Nil during the handshake.
  var liveness: Liveness?
  var lastHeard: Instant
  var input: ConnectionInput
  /// Whoever adds to it calls `needsFlush`, `needsFlushSoon` or `needsFlushUnlessBusy`.
  var outbox = Outbox()
  /// Nil unless the other end is a peer that echoes marks.
  var pacer: Pacer?
  /// From its handshake, and later from echoes. Nil before the first step.
  package internal(set) var roundTrip: Interval?

  /// It pays before the connection has a service, and after.
  private let relayAccount: Account
  private let scheduler: Scheduler
  private let delays: WriteDelays
  private var transport: (any Transport)?
  private var backlog: Backlog
  /// The last share in which a write is queued.
  private var queuedFor: ObjectIdentifier?
  private var isDelayed = false
  /// The last share for which a write is held, and the last period in which one was asked for.
  private var heldFor: ObjectIdentifier?
  private var busyPeriod = -1
  /// Unlike `lastWritten`, it counts datagrams.
  private var lastFlushed = Instant.zero
  /// When the other end last took anything, or had nothing to take.
  private var lastDrained: Instant
  private var lastWritten: Instant

  init(
    over transport: any Transport, address: String, isLeaf: Bool, role: Role, account: Account,
    context: Context, scheduler: Scheduler, delays: WriteDelays
  ) {
    (self.transport, self.address, self.isLeaf, self.role) = (transport, address, isLeaf, role)
    (self.context, self.scheduler, self.delays) = (context, scheduler, delays)
    (lastHeard, lastWritten, lastDrained) = (context.now, context.now, context.now)
    relayAccount = account
    (input, backlog) = (ConnectionInput(of: account, now: context.now), Backlog(of: account))
  }

  var host: String { address.lastIndex(of: ":").map { String(address[..<$0]) } ?? address }

  var peer: PeerConnection? {
    if case .peer(let peer) = role { peer } else { nil }
  }

  /// The relay at the other end of a link, once that has said.
  package var linkedRelay: RelayRunID? {
    if case .link(let link) = role { link.neighbour?.runID } else { nil }
  }

  /// Why it was closed, once it has been.
  package var ending: Failure? {
    if case .closed(let failure) = role { failure } else { nil }
  }

  var isClosed: Bool {
    if case .closed = role { true } else { false }
  }

  package var isEstablished: Bool { liveness != nil }
  /// How long the other end may be silent, or take over its handshake. A distant one gets time for
  /// the steps, and for TCP to repeat a lost heartbeat.
  var timeout: Interval {
    let trip = roundTrip ?? .zero
    return liveness.map { $0.timeout + trip * 4 } ?? context.policy.limits.handshakeTimeout + trip
      * 3
  }

  /// For each frame of the handshake, which answers what was last written.
  func timeHandshakeStep() {
    roundTrip = min(roundTrip ?? Limits.roundTrip, context.now - lastWritten)
  }

  var account: Account { backlog.account }

  func move(to account: Account) {
    input.move(to: account)
    backlog.move(to: account)
  }

  func keepQueueShort() { transport?.keepQueueShort() }

  // MARK: Reading

  func read(_ kind: PeerFrame.Type, from bytes: inout ByteReader) throws(Failure) -> PeerFrame? {
    try input.reader.next(kind, from: &bytes, limit: frameLimit)
  }

  func read(_ kind: RelayFrame.Type, from bytes: inout ByteReader) throws(Failure) -> RelayFrame? {
    try input.reader.next(kind, from: &bytes, limit: frameLimit)
  }

  func read(_ kind: LinkFrame.Type, from bytes: inout ByteReader) throws(Failure) -> LinkFrame? {
    try input.reader.next(kind, from: &bytes, limit: frameLimit)
  }

  private var frameLimit: Int { isEstablished ? Limits.frameBytes : Limits.handshakeFrameBytes }

  /// Stops reading, so that the sender is slowed and what it sends stays with the system.
  func wait(for reason: ConnectionInput.Wait) { input.wait = reason }

  func waitForTurn(in share: Share) {
    input.wait = .turn
    share.add(.read(self))
  }

  /// Tells the transport, once all that has come is handled or kept. Stopping and starting take
  /// system calls, which are not worth it while only a little waits for its turn.
  func updateReading() {
    let isLittle = input.wait == .turn && input.heldBytes < context.flow.small
    guard input.isPaused != (input.wait != nil), input.isPaused || !isLittle else { return }
    input.isPaused.toggle()
    transport?.setReading(!input.isPaused)
    if isEstablished { lastHeard = context.now }
  }

  // MARK: Writing

  var waitingBytes: Int { backlog.bytes + outbox.count }
  /// What closing it would free of its output.
  var outputBytes: Int { backlog.heldBytes }
  var hasSmallOutput: Bool { (1..<Self.smallOutput).contains(outbox.count) }
  var hasBulkOutput: Bool { backlog.bytes > 0 || outbox.count >= Self.fullRecord }
  var isOverloaded: Bool { backlog.bytes > Self.backlogLimit }
  var isUnread: Bool { backlog.bytes > 0 && context.now >= lastDrained + Limits.heartbeat }

  func hasRoom(isSmall: Bool = false) -> Bool {
    hasBufferRoom && (pacer?.hasRoom(waiting: outbox.count, isSmall: isSmall) != false || isDeaf)
  }

  func hasRoomForDatagram(mayRunAhead: Bool) -> Bool {
    pacer?.hasRoomForDatagram(mayRunAhead: mayRunAhead) != false || isDeaf
  }

  private var isDeaf: Bool { input.reader.pendingSize > Self.largeFrame || input.wait == .memory }

  private var hasBufferRoom: Bool {
    let waiting = waitingBytes
    return waiting < context.flow.congestion
      && (waiting < Self.smallOutput || !account.isShortOfOutput)
  }

  func send(_ frame: some Frame) {
    frame.encode(to: &outbox)
    needsFlush()
  }

  /// For a batch that has just been put in the outbox.
  func share(_ batch: [UInt8]) {
    if batch.count >= SharedBatches.smallest { backlog.share(batch, endingAt: outbox.count) }
  }

  func needsFlush() {
    backlog.count(outbox: outbox.count)
    // Each cause queues its own write, so that a quiet session's does not wait in a busy one's line.
    let payer = ObjectIdentifier(scheduler.payer)
    if exchange(&queuedFor, with: payer) != payer { scheduler.write(to: self) }
  }

  /// What is in the outbox goes with the next write, or on its own a little later.
  func needsFlushSoon() {
    let count = outbox.count
    guard count < Self.smallOutput || count < Self.fullRecord && hasBufferRoom else {
      return needsFlush()
    }
    backlog.count(outbox: count)
    if !exchange(&isDelayed, with: true) { wait(in: delays.unhurried) }
  }

  /// For a delivery. On a busy relay, one that closely follows a write waits for others to join it.
  func needsFlushUnlessBusy() {
    let (count, payer) = (outbox.count, ObjectIdentifier(scheduler.payer))
    guard count < Self.smallOutput, queuedFor != payer else { return needsFlush() }
    let isFirst = exchange(&busyPeriod, with: delays.period) != delays.period
    let hold = delays.hold(for: account, isFirstOfPeriod: isFirst)
    guard heldFor != nil || context.now < lastFlushed + hold else { return needsFlush() }
    backlog.count(outbox: count)
    if exchange(&heldFor, with: payer) != payer { wait(in: delays.held) }
  }

  func endHold(_ entry: DelayedFlushQueue.Entry) {
    // A write in the meantime has taken what was held.
    guard heldFor != nil, entry.since >= lastFlushed else { return }
    queuedFor = ObjectIdentifier(entry.share)
    entry.share.addWrite(to: self, cause: entry.cause)
  }

  /// Writes what has found no write to ride on since `start`.
  func endDelay(since start: Instant) {
    isDelayed = !outbox.isEmpty && lastWritten > start
    if isDelayed {
      wait(in: delays.unhurried)
    } else if !outbox.isEmpty {
      needsFlush()
    }
  }

  /// Makes one write. Returns the transport's `deferredWork`.
  @discardableResult
  func flush() -> Int {
    guard let transport else { return 0 }
    (queuedFor, heldFor, lastFlushed) = (nil, nil, context.now)
    if backlog.bytes == 0 || transport.backlog < backlog.bytes { lastDrained = context.now }
    if !isClosed, let mark = pacer?.mark(after: outbox.count, at: context.now) {
      RelayFrame.mark(mark).encode(to: &outbox)
    }
    let (count, isWriting) = (outbox.count, !outbox.isEmpty || transport.isWritable)
    if isWriting { transport.write(&outbox) }
    outbox.giveBack(to: context.pool)
    if count > 0 {
      context.totals.sentBytes += count
      lastWritten = context.now
    }
    guard !isClosed else {
      letGo()?.close()
      return 0
    }
    backlog.wrote(count, to: transport)
    if backlog.bytes > 0, transport.isWritable { needsFlush() }
    return isWriting ? transport.deferredWork : 0
  }

  /// For one that is closed, when its memory is needed now. It is told why only if it keeps up.
  func abort() {
    if waitingBytes < Self.smallOutput { flush() } else { letGo()?.abort() }
  }

  /// For a quiet link: its silence counts from now.
  func expectAnswer() {
    liveness?.mode = .asking
    lastHeard = context.now
  }

  /// Pings if it is time to, and returns when to look again; nil once the other end has timed out.
  func keepAlive() -> Instant? {
    // It cannot be heard while it is not being read.
    if isEstablished, input.isPaused || liveness?.mode == .resting { lastHeard = context.now }
    let deadline = lastHeard + timeout
    guard context.now < deadline else { return nil }
    guard let heartbeat = liveness?.heartbeat else {
      return min(deadline, context.now + Limits.heartbeat)
    }
    guard liveness?.mode == .pinging else {
      return min(deadline, (context.now + .milliseconds(1)).rounded(upTo: heartbeat))
    }
    if context.now >= lastWritten + heartbeat {
      send(RelayFrame.ping)
      lastWritten = context.now
    }
    return min(deadline, lastWritten + heartbeat)
  }

  private func wait(in queue: DelayedFlushQueue) {
    queue.add(
      .init(connection: self, since: context.now, share: scheduler.payer, cause: scheduler.meter))
  }

  private func letGo() -> (any Transport)? {
    outbox = Outbox()
    backlog.removeAll()
    move(to: relayAccount)
    return transport.take()
  }
}
