import EightwayWire

/// A connection to an attached peer: its slots, and its path for datagrams.
final class PeerConnection {
  let connection: Connection
  let peer: Peer
  var slots: [Slot] = []
  var datagrams: DatagramPath?
  /// Whether some lane may be waiting for its turn.
  var hasWaiting = false

  let meter: PeerMeter
  /// It counts always, but slows the peer only in a shortage.
  var joinRate = RateLimit()

  private let context: Context
  private var lastTag: UInt8 = 0
  private var terms: Terms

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
  /// end in sight, so that excuses it only for a while.
  func isHeard(until time: Instant) -> Bool {
    connection.input.wait == nil || connection.input.handledUntil >= time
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

  func deliver(_ batch: Batch, number: Int, lane: Int) {
    RelayFrame.encodeDeliver(lane: lane, number: number, batch: batch, to: &connection.outbox)
    connection.share(batch.bytes)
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

  /// Writes, and then refills the outbox with what was waiting for room. Returns the
  /// transport's `deferredWork`.
  func flush() -> Int {
    datagrams?.flush()
    let deferred = connection.flush()
    while hasWaiting, connection.hasRoom {
      hasWaiting = false
      for slot in slots where slot.serveNext() { hasWaiting = true }
      if !connection.hasRoom { hasWaiting = true }
    }
    return deferred
  }
}
