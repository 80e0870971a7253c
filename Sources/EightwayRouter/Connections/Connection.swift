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

    let heartbeat: Interval
    let timeout: Interval
  }

  /// Messages wait for room, but roster changes cannot. An end that lets this much pile up goes.
  static let backlogLimit = 32 << 20

  let address: String
  /// A link on it carries only what is between its two ends, and no other relay is told of it.
  let isLeaf: Bool
  let context: Context
  /// The role holds the connection in turn, until it is closed.
  var role: Role
  /// Nil during the handshake.
  var liveness: Liveness?
  var lastHeard: Instant
  var outbox = Outbox()

  private let flushQueue: FlushQueue<Connection>
  private let delayedFlushes: DelayedFlushQueue
  private var transport: (any Transport)?
  private var reader = FrameReader()
  private var isUnflushed = false
  private var isDelayed = false
  private var backlog = 0 { didSet { context.memory.output += backlog - oldValue } }
  /// When the other end last took anything, or had nothing to take.
  private var lastDrained: Instant
  /// The size of the frame that is arriving, and since when it has been.
  private(set) var reserved = 0 { didSet { context.memory.input += reserved - oldValue } }
  private(set) var frameStart = Instant.zero
  private var lastWritten: Instant

  init(
    over transport: any Transport, address: String, isLeaf: Bool, role: Role, context: Context,
    flushQueue: FlushQueue<Connection>, delayedFlushes: DelayedFlushQueue
  ) {
    (self.transport, self.address, self.isLeaf, self.role) = (transport, address, isLeaf, role)
    (self.context, self.flushQueue, self.delayedFlushes) = (context, flushQueue, delayedFlushes)
    (lastHeard, lastWritten, lastDrained) = (context.now, context.now, context.now)
  }

  var host: String { address.lastIndex(of: ":").map { String(address[..<$0]) } ?? address }

  var peer: PeerConnection? {
    if case .peer(let peer) = role { peer } else { nil }
  }

  /// Why it was closed, once it has been.
  package var ending: Failure? {
    if case .closed(let failure) = role { failure } else { nil }
  }

  var isClosed: Bool {
    if case .closed = role { true } else { false }
  }

  package var isEstablished: Bool { liveness != nil }
  /// How long the other end may be silent, or take over its handshake.
  var timeout: Interval { liveness?.timeout ?? context.policy.limits.handshakeTimeout }

  var waitingBytes: Int { backlog + outbox.count }
  var hasRoom: Bool { waitingBytes < context.flow.congestion }
  var isOverloaded: Bool { backlog > Self.backlogLimit }
  var isUnread: Bool { backlog > 0 && context.now >= lastDrained + Limits.heartbeat }

  func keepQueueShort() { transport?.keepQueueShort() }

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

  func send(_ frame: some Frame) {
    frame.encode(to: &outbox)
    needsFlush()
  }

  /// It goes with the next write, or on its own a little later.
  func sendLazily(_ frame: some Frame) {
    frame.encode(to: &outbox)
    if !exchange(&isDelayed, with: true) { delayedFlushes.add(self, now: context.now) }
  }

  /// Writes what has found no write to ride on since `start`.
  func endDelay(since start: Instant) {
    isDelayed = !outbox.isEmpty && lastWritten > start
    if isDelayed {
      delayedFlushes.add(self, now: context.now)
    } else if !outbox.isEmpty {
      needsFlush()
    }
  }

  func needsFlush() {
    if !exchange(&isUnflushed, with: true) { flushQueue.add(self) }
  }

  /// Makes this turn's one write.
  func flush() {
    guard let transport else { return }
    isUnflushed = false
    if backlog == 0 || transport.backlog < backlog { lastDrained = context.now }
    if !outbox.isEmpty {
      context.totals.sentBytes += outbox.count
      transport.write(&outbox)
      lastWritten = context.now
    }
    if case let left = isClosed ? 0 : transport.backlog, left != backlog { backlog = left }
    guard isClosed else { return }
    transport.close()
    (self.transport, reader, reserved) = (nil, FrameReader(), 0)
  }

  /// Pings if it is time to, and returns when to look again; nil once the other end has timed out.
  func keepAlive() -> Instant? {
    let deadline = lastHeard + timeout
    guard context.now < deadline else { return nil }
    guard let heartbeat = liveness?.heartbeat else {
      return min(deadline, context.now + Limits.heartbeat)
    }
    if context.now >= lastWritten + heartbeat {
      send(RelayFrame.ping)
      lastWritten = context.now
    }
    return min(deadline, lastWritten + heartbeat)
  }
}
