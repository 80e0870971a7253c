import EightwayWire

/// Passes each frame of an attached peer to the part of the relay that it is for. A frame for a
/// slot or a lane that is gone crossed the news of that, and is ignored.
struct PeerRequests {
  let context: Context
  let directory: Directory
  let rosters: Rosters
  let membership: Membership
  let limiter: AdmissionLimiter

  func handle(_ frame: PeerFrame, from peer: Peer, on connection: Connection) throws(Failure) {
    switch frame {
    case .send(let slot, let number, let audience, let batch):
      context.totals.messages += batch.count
      try origin(slot, on: connection)?.send(batch, number: number, to: audience)
      if number > 0 { try checkMemory(slot, on: connection) }
    case .ack(let lane, let number):
      for slot in connection.slots { slot.lanes[lane]?.track.acknowledge(number) }
    case .track(let slot, let ref, let life, let floor, let isFirst):
      connection.slot(numbered: slot)?.tracksHeard += 1
      try origin(slot, on: connection)?
        .track(life, as: ref, floor: floor, isFirst: isFirst, recipient: rosters.members[life])
      try checkMemory(slot, on: connection)
    case .untrack(let slot, let ref):
      connection.slot(numbered: slot)?.member.origin?.untrack(ref)
    case .flush(let slot):
      connection.slot(numbered: slot)?.member.origin?.flush()
    case .pause(let slot, let isPaused):
      connection.slot(numbered: slot)?.isPaused = isPaused
    case .join(let request):
      try join(request, as: peer, on: connection)
    case .leave(let slot):
      if let member = connection.slot(numbered: slot)?.member { membership.leave(member) }
    case .info(let info):
      directory.tell(peer, try info.asStatement())
    case .merge(let slot, let lives):
      if let member = connection.slot(numbered: slot)?.member {
        membership.merge(member, with: lives)
      }
    case .datagrams(let token):
      connection.expectDatagrams(with: token)
    case .ping, .probe:
      break
    case .hello, .proof, .attach:
      throw .violation("the handshake is over")
    }
  }

  func handle(datagram frame: PeerFrame, over path: any Transport, on connection: Connection) {
    if case .probe(let token, let hears) = frame, token == connection.datagrams?.token {
      connection.datagrams?.probed(over: path, hears: hears, now: context.now)
      connection.needsFlush()
    }
    guard case .send(let number, let tracks, let audience, let batch) = frame else { return }
    context.totals.messages += batch.count
    guard let slot = connection.slot(numbered: number), slot.tracksHeard == tracks else {
      return context.drop(batch.count, because: .shed)
    }
    try? slot.member.origin?.send(batch, number: 0, to: audience)
  }

  /// Past the rate, a peer is put off to try again, unless that would disturb its other sessions.
  private func join(_ request: JoinRequest, as peer: Peer, on connection: Connection)
    throws(Failure)
  {
    do {
      let isKnown = rosters.members[Life(peer: peer.id, number: request.life)] != nil
      if !isKnown { try limiter.countJoin(on: connection) }
    } catch {
      guard request.lastMesh == nil, !connection.slots.isEmpty else { throw error }
      return connection.refuse(slot: request.slot, error)
    }
    try membership.join(request, as: peer, on: connection)
  }

  private func origin(_ slot: Int, on connection: Connection) -> Origin? {
    guard let member = connection.slot(numbered: slot)?.member else { return nil }
    if member.origin == nil { member.origin = Origin(sender: member, context: context) }
    return member.origin
  }

  /// Past the memory limit a sender that is over its allowance is put off, which loses nothing: it
  /// still has every batch that is unconfirmed, and sends them again when it returns.
  private func checkMemory(_ slot: Int, on connection: Connection) throws(Failure) {
    guard let member = connection.slot(numbered: slot)?.member, member.origin?.isExcessive == true
    else { return }
    member.closeOrigin()
    throw context.memory.failure
  }
}

extension VersionedInfo {
  /// Info from a peer's own connection, where it is stated or not given at all.
  func asStatement() throws(Failure) -> VersionedInfo {
    guard source == .stated || self == .unknown else { throw .violation("info is not stated") }
    return self
  }
}
