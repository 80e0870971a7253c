import EightwayWire

/// A member's place on its connection. When the connection is congested, the senders that have
/// something for it take turns here, a batch each, so that none starves.
final class Slot {
  let number: Int
  let member: Member
  let connection: Connection
  var isPaused: Bool {
    didSet {
      connection.hasWaiting = true
      connection.needsFlush()
    }
  }
  /// When it last acknowledged anything new, from any sender.
  var lastProgress = Instant.zero
  private var allowance: Int
  /// How many `track` frames have come. A datagram that counts otherwise may mean other peers.
  var tracksHeard = 0
  var lanes: [Int: Lane] = [:]
  var waiting = Queue<Lane>()

  init(_ number: Int, of member: Member, on connection: Connection, isPaused: Bool) {
    self.number = number
    self.member = member
    self.connection = connection
    self.isPaused = isPaused
    allowance = connection.context.flow.window
    member.slot = self
    connection.slots.append(self)
  }

  /// Whether a batch may be written now without jumping the queue.
  var isReady: Bool { !isPaused && waiting.isEmpty && connection.hasRoom }

  /// Sends the frame that `frame` makes from this slot's number.
  func send(_ frame: (Int) -> RelayFrame) { connection.send(frame(number)) }

  func allow(_ bytes: Int) {
    if exchange(&allowance, with: bytes) != bytes { send { .allow(slot: $0, bytes: bytes) } }
  }

  /// Gives the next sender its turn, and returns whether there was one and room for it.
  func serveNext() -> Bool {
    guard !waiting.isEmpty, !isPaused, connection.hasRoom else { return false }
    waiting.dequeue()?.takeTurn()
    return true
  }

  /// Has the peer join again, and so learn where it sits now, or that there is no seat for it.
  func evict() {
    send { .ended(slot: $0, Failure(.moved, "the seat went to an earlier claim")) }
    close()
  }

  func close() {
    waiting = Queue()
    for lane in lanes.values { lane.track.unbind() }
    member.slot = nil
    connection.slots.removeAll { $0 === self }
  }
}
