import EightwayWire

/// All of a relay's logic, with no socket, clock or random source of its own.
///
/// Give it what happens, call `endTurn` after each round of events, and again at `nextDeadline`.
package final class Router {
  private let context: Context
  private let directory: Directory
  private let membership: Membership
  private let connections: Connections

  /// `run` is random, and differs each time that the relay starts.
  package init(
    policy: Policy, run: UInt64, cryptography: any Cryptography, flow: FlowLimits = FlowLimits()
  ) {
    context = Context(policy: policy, flow: flow, cryptography: cryptography)
    directory = Directory(context: context)
    membership = Membership(context: context, directory: directory, run: run)
    connections = Connections(context: context, directory: directory, membership: membership)
  }

  deinit {
    connections.discardAll()
    membership.discardAll()
    context.unflushed = Queue()
  }

  /// `nonce` is fresh randomness, and `binding` the hash of the certificate that was presented.
  package func accept(
    _ transport: any Transport, from address: String, nonce: [UInt8], binding: [UInt8], now: Instant
  ) -> Connection {
    context.now = now
    return connections.accept(
      transport, from: address, admission: .awaitingHello(nonce: nonce, binding: binding))
  }

  package func receive(_ bytes: UnsafeRawBufferPointer, on connection: Connection, now: Instant) {
    context.now = now
    // Bytes do not extend the time for a handshake, or trickling them would.
    if connection.peer != nil { connection.lastHeard = now }
    var input = ByteReader(bytes)
    do throws(Failure) {
      while !connection.isClosed {
        let limit = connection.peer == nil ? Limits.handshakeFrameBytes : Limits.frameBytes
        guard let frame = try connection.reader.next(PeerFrame.self, from: &input, limit: limit)
        else { return }
        try handle(frame, on: connection)
      }
    } catch {
      connections.refuse(connection, error)
    }
  }

  /// The transport's backlog has shrunk.
  package func drained(_ connection: Connection) { connection.needsFlush() }

  package func closed(_ connection: Connection, now: Instant) {
    context.now = now
    connections.close(connection)
  }

  /// Takes the TXT record of a peer's advert.
  package func discovered(_ advert: TXTRecord, now: Instant) {
    context.now = now
    directory.discovered(advert)
  }

  /// Acts on deadlines, then writes: once to each connection, for all that the turn brought it.
  package func endTurn(now: Instant) {
    context.now = now
    context.timers.fire(through: now)
    while let connection = context.unflushed.dequeue() {
      connection.flush()
      if connection.isOverloaded {
        connections.refuse(connection, Failure(.slow, "the client is not reading"))
      }
    }
  }

  /// Tells every client to come back later. Nobody is reported as having left.
  package func shutDown(now: Instant) {
    connections.discardAll(saying: Failure(.shutdown, "the relay is stopping"))
    membership.discardAll()
    endTurn(now: now)
  }

  package var nextDeadline: Instant { context.timers.next }

  package func takeNotices() -> [Notice] {
    defer { context.notices = [] }
    return context.notices
  }

  package var drops: [DropReason: Int] { context.drops }
  package var heldBytes: Int { context.heldBytes }
  package var pendingCount: Int { directory.pending.count }
  package var members: [MemberRecord] { membership.members.values.map(\.record) }

  // A frame for a slot or a lane that is gone crossed the news of that, and is ignored.
  private func handle(_ frame: PeerFrame, on connection: Connection) throws(Failure) {
    guard let peer = connection.peer else { return try connections.admit(connection, with: frame) }
    switch frame {
    case .send(let slot, let number, let audience, let batch):
      try origin(slot, on: connection)?.send(batch, number: number, to: audience)
      if number > 0 { try checkMemory(slot, on: connection) }
    case .ack(let lane, let number):
      for slot in connection.slots { slot.lanes[lane]?.acknowledge(number) }
    case .track(let slot, let ref, let life, let floor, let isFirst):
      try origin(slot, on: connection)?
        .track(life, as: ref, floor: floor, isFirst: isFirst, recipient: membership.members[life])
      try checkMemory(slot, on: connection)
    case .untrack(let slot, let ref):
      connection.slot(numbered: slot)?.member.origin?.untrack(ref)
    case .flush(let slot):
      connection.slot(numbered: slot)?.member.origin?.flush()
    case .pause(let slot, let isPaused):
      connection.slot(numbered: slot)?.isPaused = isPaused
    case .join(let request):
      try membership.join(request, as: peer, on: connection)
    case .leave(let slot):
      guard let member = connection.slot(numbered: slot)?.member else { return }
      membership.remove(member, because: Failure(.left, "the peer left"))
    case .info(let info):
      peer.learn(try info.asStatement())
    case .ping:
      break
    case .hello, .proof, .attach:
      throw .violation("the handshake is over")
    }
  }

  private func origin(_ slot: Int, on connection: Connection) -> Origin? {
    guard let member = connection.slot(numbered: slot)?.member else { return nil }
    if member.origin == nil { member.origin = Origin(sender: member, context: context) }
    return member.origin
  }

  /// Past the memory limit a sender is put off, which loses nothing: it still has every batch
  /// that is unconfirmed, and sends them again when it returns.
  private func checkMemory(_ slot: Int, on connection: Connection) throws(Failure) {
    guard context.heldBytes > context.policy.memoryLimit else { return }
    connection.slot(numbered: slot)?.member.origin.take()?.close()
    throw Failure(.busy, "the relay is at its memory limit of \(context.policy.memoryLimit) bytes")
  }
}
