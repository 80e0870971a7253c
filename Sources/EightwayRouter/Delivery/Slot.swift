import EightwayWire

/// A member's place on its connection. When the connection is congested, the senders that have
/// something for it take turns here, a batch each, so that none starves.
final class Slot {
  let number: Int
  /// As it was when the member joined.
  let record: MemberRecord
  let client: PeerConnection
  /// Made when it first sends, so a listener costs nothing.
  var origin: LocalOrigin?
  var isPaused: Bool {
    didSet {
      client.hasWaiting = true
      client.connection.needsFlush()
    }
  }
  /// When it last acknowledged anything new, from any sender.
  var lastProgress = Instant.zero
  private var allowance: Int
  /// How many `track` frames have come. A datagram that counts otherwise may mean other peers.
  var tracksHeard = 0
  var lanes: [Int: Lane] = [:]
  var waiting = Queue<Lane>()

  init(_ request: JoinRequest, of record: MemberRecord, on client: PeerConnection) {
    (number, isPaused) = (request.slot, request.isPaused)
    (self.record, self.client) = (record, client)
    allowance = client.connection.context.flow.window
    client.slots.append(self)
  }

  var life: Life { record.life }

  /// Whether a batch may be written now without jumping the queue.
  var isReady: Bool { !isPaused && waiting.isEmpty && client.connection.hasRoom }

  /// Sends the frame that `frame` makes from this slot's number.
  func send(_ frame: (Int) -> RelayFrame) { client.send(frame(number)) }

  /// Sends `member`.
  func list(_ record: [UInt8], reach: Reach) {
    RelayFrame.encodeMember(
      slot: number, reach: reach, record: record, to: &client.connection.outbox)
    client.connection.needsFlush()
  }

  func allow(_ bytes: Int) {
    if exchange(&allowance, with: bytes) != bytes { send { .allow(slot: $0, bytes: bytes) } }
  }

  /// Gives the next sender its turn, and returns whether there was one and room for it.
  func serveNext() -> Bool {
    guard !waiting.isEmpty, !isPaused, client.connection.hasRoom else { return false }
    waiting.dequeue()?.takeTurn()
    return true
  }

  func close() {
    waiting = Queue()
    for lane in lanes.values { lane.track.unbind() }
    origin.take()?.slot = nil
    client.slots.removeAll { $0 === self }
  }
}
