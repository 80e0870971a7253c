import EightwayWire

/// A connection to a client or to another relay: its output, its liveness, and what it carries.
package final class Connection {
  enum Phase {
    case admitting(Admission)
    case greeting(LinkGreeting)
    case attached(Peer)
    case linked(Link)
    case closed
  }

  /// Messages wait for room, but roster changes cannot. An end that lets this much pile up goes.
  static let backlogLimit = 32 << 20
  private static let linkHeartbeat = Interval.seconds(1)

  /// Told why, when it ends for any reason. It must not call the router.
  package var onClose: ((Failure) -> Void)?

  let address: String
  /// A link on it carries only what is between its two ends, and no other relay is told of it.
  var isLeaf = false
  var phase: Phase
  var slots: [Slot] = []
  private(set) var datagrams: DatagramPath?
  /// Whether some lane may be waiting for its turn.
  var hasWaiting = false
  var lastHeard: Instant
  var timer: Timer?

  let context: Context
  private var transport: (any Transport)?
  private var reader = FrameReader()
  private var outbox = Outbox()
  private var isUnflushed = false
  private var isStraggling = false
  private var backlog = 0 { didSet { context.memory.output += backlog - oldValue } }
  /// When the other end last took anything, or had nothing to take.
  private var lastDrained: Instant
  /// The size of the frame that is arriving, and since when it has been.
  private(set) var reserved = 0 { didSet { context.memory.input += reserved - oldValue } }
  private(set) var frameStart = Instant.zero
  private var lastWritten: Instant
  private var lastLane = 0

  init(over transport: any Transport, address: String, phase: Phase, context: Context) {
    self.transport = transport
    self.address = address
    self.phase = phase
    self.context = context
    lastHeard = context.now
    lastWritten = context.now
    lastDrained = context.now
  }

  var host: String { address.lastIndex(of: ":").map { String(address[..<$0]) } ?? address }

  var peer: Peer? {
    if case .attached(let peer) = phase { peer } else { nil }
  }

  var link: Link? {
    if case .linked(let link) = phase { link } else { nil }
  }

  var isClosed: Bool {
    if case .closed = phase { true } else { false }
  }

  package var isEstablished: Bool { peer != nil || link != nil }
  /// How long the other end may be silent, or take over its handshake.
  var timeout: Interval {
    guard isEstablished else { return context.policy.limits.handshakeTimeout }
    return link == nil ? .seconds(10) : .seconds(4)
  }

  var waitingBytes: Int { backlog + outbox.count }
  var hasRoom: Bool { waitingBytes < context.flow.congestion }
  var isOverloaded: Bool { backlog > Self.backlogLimit }
  var isUnread: Bool { backlog > 0 && context.now >= lastDrained + Limits.heartbeat }

  func slot(numbered number: Int) -> Slot? { slots.first { $0.number == number } }

  /// Lanes are never reused, so a late acknowledgement cannot count for another sender.
  func newLane() -> Int {
    lastLane += 1
    return lastLane
  }

  func becomeLink(_ link: Link) {
    phase = .linked(link)
    lastHeard = context.now
    transport?.keepQueueShort()
    if let timer { context.timers.set(timer, to: context.now + Self.linkHeartbeat) }
  }

  func read<Kind: Frame>(_ kind: Kind.Type, from input: inout ByteReader) throws(Failure) -> Kind? {
    try reader.next(
      kind, from: &input, limit: isEstablished ? Limits.frameBytes : Limits.handshakeFrameBytes)
  }

  /// Counts the frame that a read has left unfinished, and returns whether that is a new one.
  func reserveInput() -> Bool {
    let (size, isNew) = (isClosed ? 0 : reader.pendingSize, reader.takeIsNewFrame())
    if size != reserved { reserved = size }
    if isNew { frameStart = context.now }
    return isNew && size > 0
  }

  func refuse(slot: Int, _ failure: Failure) {
    context.refused(self, failure)
    send(.ended(slot: slot, failure))
  }

  func send(_ frame: RelayFrame) { write(frame) }
  /// It goes with the next write, or on its own a little later.
  func sendLazily(_ frame: RelayFrame) {
    frame.encode(to: &outbox)
    guard !isStraggling else { return }
    isStraggling = true
    context.delayedFlushes.add(self)
  }

  /// Writes what has found no write to ride on since `start`.
  func endStraggling(since start: Instant) {
    isStraggling = false
    guard !outbox.isEmpty else { return }
    guard lastWritten > start else { return needsFlush() }
    isStraggling = true
    context.delayedFlushes.add(self)
  }

  func send(link frame: LinkFrame) { write(frame) }
  func send(asDialler frame: PeerFrame) { write(frame) }

  func deliver(_ batch: Batch, number: Int, lane: Int) {
    RelayFrame.encodeDeliver(lane: lane, number: number, batch: batch, to: &outbox)
    context.totals.deliveries += batch.count
    needsFlush()
  }

  /// Returns false if it has to go on the connection instead.
  func deliverAsDatagram(_ batch: Batch, lane: Int) -> Bool {
    guard let datagrams, datagrams.isUsable(at: context.now),
      datagrams.output.append(
        size: batch.bytes.count,
        { RelayFrame.encodeDeliver(lane: lane, number: 0, batch: batch, to: &$0) })
    else { return false }
    context.totals.deliveries += batch.count
    context.totals.datagramDeliveries += batch.count
    context.totals.sentBytes += batch.bytes.count
    needsFlush()
    return true
  }

  func expectDatagrams(with token: [UInt8]?) {
    if let old = datagrams.take() {
      context.datagramTokens[old.token] = nil
      old.close()
    }
    guard let token, context.datagramTokens[token] == nil else { return }
    (datagrams, context.datagramTokens[token]) = (DatagramPath(token: token), self)
  }

  func needsFlush() {
    guard !isUnflushed else { return }
    isUnflushed = true
    context.unflushed.append(self)
  }

  /// Makes this turn's one write, then refills the outbox with what was waiting for room.
  func flush() {
    guard let transport else { return }
    link?.serve()
    isUnflushed = false
    datagrams?.flush()
    if backlog == 0 || transport.backlog < backlog { lastDrained = context.now }
    if !outbox.isEmpty {
      context.totals.sentBytes += outbox.count
      transport.write(&outbox)
      lastWritten = context.now
    }
    if case let left = isClosed ? 0 : transport.backlog, left != backlog { backlog = left }
    guard !isClosed else {
      transport.close()
      (self.transport, reader, reserved) = (nil, FrameReader(), 0)
      return
    }
    link?.serve()
    while hasWaiting, hasRoom {
      hasWaiting = false
      for slot in slots where slot.serveNext() { hasWaiting = true }
      if !hasRoom { hasWaiting = true }
    }
  }

  /// Pings if it is time to, and returns when to look again; nil once the other end has timed out.
  func keepAlive() -> Instant? {
    let deadline = lastHeard + timeout
    guard context.now < deadline else { return nil }
    guard isEstablished else { return min(deadline, context.now + Limits.heartbeat) }
    let heartbeat = link == nil ? Limits.heartbeat : Self.linkHeartbeat
    if context.now >= lastWritten + heartbeat {
      send(.ping)
      lastWritten = context.now
    }
    return min(deadline, lastWritten + heartbeat)
  }

  private func write(_ frame: some Frame) {
    frame.encode(to: &outbox)
    needsFlush()
  }
}
