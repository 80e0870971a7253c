import EightwayWire

/// One client's connection: its output, its liveness, and the sessions that it carries.
package final class Connection {
  enum Phase {
    case admitting(Admission)
    case attached(Peer)
    case closed
  }

  /// How long a client may be silent, and how long it has for its handshake.
  static let timeout = Interval.seconds(10)
  /// Messages wait for room, but roster changes cannot. A client that lets this much pile up goes.
  static let backlogLimit = 32 << 20

  let address: String
  var phase: Phase
  var reader = FrameReader()
  var slots: [Slot] = []
  var lastHeard: Instant
  var timer: Timer?

  private let context: Context
  private var transport: (any Transport)?
  private var outbox = Outbox()
  private var isUnflushed = false
  private var backlog = 0
  private var lastWritten: Instant
  private var lastLane = 0

  init(over transport: any Transport, address: String, admission: Admission, context: Context) {
    self.transport = transport
    self.address = address
    self.context = context
    phase = .admitting(admission)
    lastHeard = context.now
    lastWritten = context.now
  }

  var peer: Peer? {
    if case .attached(let peer) = phase { peer } else { nil }
  }

  var isClosed: Bool {
    if case .closed = phase { true } else { false }
  }

  var hasRoom: Bool { backlog + outbox.count < context.flow.congestion }
  var isOverloaded: Bool { backlog > Self.backlogLimit }

  func slot(numbered number: Int) -> Slot? { slots.first { $0.number == number } }

  /// Lanes are never reused, so a late acknowledgement cannot count for another sender.
  func newLane() -> Int {
    lastLane += 1
    return lastLane
  }

  func send(_ frame: RelayFrame) {
    frame.encode(to: &outbox)
    needsFlush()
  }

  func deliver(_ batch: Batch, number: Int, lane: Int) {
    RelayFrame.encodeDeliver(lane: lane, number: number, batch: batch, to: &outbox)
    needsFlush()
  }

  func needsFlush() {
    guard !isUnflushed else { return }
    isUnflushed = true
    context.unflushed.append(self)
  }

  /// Makes this turn's one write, then refills the outbox from the replay logs if there is room.
  func flush() {
    isUnflushed = false
    guard let transport else { return }
    if !outbox.isEmpty {
      transport.write(&outbox)
      lastWritten = context.now
    }
    backlog = transport.backlog
    guard !isClosed else {
      transport.close()
      self.transport = nil
      return
    }
    var progressed = true
    while progressed {
      progressed = false
      for slot in slots where slot.serveNext() { progressed = true }
    }
  }

  /// Pings if it is time to, and returns when to look again; nil once the client has timed out.
  func keepAlive() -> Instant? {
    let deadline = lastHeard + Self.timeout
    guard context.now < deadline else { return nil }
    guard peer != nil else { return min(deadline, context.now + Limits.heartbeat) }
    if context.now >= lastWritten + Limits.heartbeat {
      send(.ping)
      lastWritten = context.now
    }
    return min(deadline, lastWritten + Limits.heartbeat)
  }
}
