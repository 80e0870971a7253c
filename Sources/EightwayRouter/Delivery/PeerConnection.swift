import EightwayWire

/// A connection to an attached peer: its slots, and its path for datagrams.
final class PeerConnection {
  let connection: Connection
  let peer: Peer
  var slots: [Slot] = []
  var datagrams: DatagramPath?
  /// Whether some lane may be waiting for its turn.
  var hasWaiting = false

  private let context: Context
  private var lastLane = 0

  init(of peer: Peer, on connection: Connection) {
    (self.peer, self.connection, context) = (peer, connection, connection.context)
  }

  func slot(numbered number: Int) -> Slot? { slots.first { $0.number == number } }

  /// Lanes are never reused, so a late acknowledgement cannot count for another sender.
  func newLane() -> Int {
    lastLane += 1
    return lastLane
  }

  func send(_ frame: RelayFrame) { connection.send(frame) }

  func refuse(slot: Int, _ failure: Failure) {
    context.refused(connection.address, failure)
    send(.ended(slot: slot, failure))
  }

  func deliver(_ batch: Batch, number: Int, lane: Int) {
    RelayFrame.encodeDeliver(lane: lane, number: number, batch: batch, to: &connection.outbox)
    context.totals.deliveries += batch.count
    connection.needsFlush()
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
    connection.needsFlush()
    return true
  }

  /// Writes, and then refills the outbox with what was waiting for room.
  func flush() {
    datagrams?.flush()
    connection.flush()
    while hasWaiting, connection.hasRoom {
      hasWaiting = false
      for slot in slots where slot.serveNext() { hasWaiting = true }
      if !connection.hasRoom { hasWaiting = true }
    }
  }
}
