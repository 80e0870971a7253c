import EightwayWire

/// Keeps each life's rights in step with the config, the date and the sanctions, and holds peers to their rates.
extension Router {
  /// In one session, so that one pupil cannot take a class's seats.
  private static let seatsPerPass = 4

  /// Only a pass with a name on it has a limit. Its seats that are away make room, oldest first.
  func makeRoom(forPassOf join: Join) throws(Failure) {
    guard let pass = join.request.fields.pass, table.members[join.life] == nil else { return }
    let session = SessionID(service: join.peer.service, name: join.request.session)
    let others = table.members(in: session).filter {
      $0.claim.record.fields.pass == pass && $0.life.peer != join.peer.id
    }
    guard others.count(where: { !$0.isAway }) < Self.seatsPerPass else {
      throw Failure(
        .full,
        "the pass of \(join.name.text.quoted) has \(Self.seatsPerPass) seats in \(session) already")
    }
    for member in others.filter({ $0.isAway && $0.isLocal }).prefix(
      max(0, others.count + 1 - Self.seatsPerPass))
    {
      submit(.end(member.life, Failure(.timeout, "its pass has taken another seat")))
    }
  }

  /// Its info is then left as it was, since that is shown to others.
  func isMuted(_ run: PeerRun) -> Bool {
    guard let peer = directory[run], !access.standing(on: peer).isEmpty else { return false }
    return (table.livesByPeer[run] ?? []).compactMap { table.members[$0] }.contains {
      (try? access.rights(of: peer, in: $0.session.name))?.isMuted == true
    }
  }

  /// For a life that is about to be given its slot, or has one. Only a change is told.
  func tell(_ rights: Rights?, was old: Rights?, onSlot number: Int, of client: PeerConnection) {
    client.limiter = access.limiter(for: client.peer, at: rights?.rates ?? Rates())
    guard rights != old, client.peer.features.contains(.passes) else { return }
    client.send(.rights(slot: number, rights ?? Rights()))
  }

  /// Ends the life if it may no longer be where it is.
  func review(_ life: Life) {
    guard let member = table.members[life], let peer = member.peer.flatMap({ directory[$0] }) else {
      return
    }
    do { _ = try access.check(peer) } catch { return submit(.expel(peer.run, error)) }
    let slot = delivery.slot(of: life)
    do {
      let rights = try access.rights(of: peer, in: member.session.name)
      // It may have changed under a mute.
      if member.claim.record.info.merged(with: peer.info) != member.claim.record.info {
        submit(.info(peer.run, peer.info))
      }
      guard let slot else { return }
      tell(rights, was: exchange(&slot.rights, with: rights), onSlot: slot.number, of: slot.client)
      slot.client.store?.reviewUploads(on: slot)
      // Its rate may have been raised.
      if slot.connection.input.wait == .rate { throttled.set(slot.connection, to: context.now) }
    } catch {
      if let slot { context.refused(slot.connection.address, error) }
      submit(.end(life, error))
    }
  }

  func endExpiredPasses() {
    for peer in access.takeExpired() {
      if let client = peer.connection { suspects.connections.append(client.connection) }
      for life in table.livesByPeer[peer.run] ?? [] { suspects.peers.append(life) }
    }
  }

  /// Returns false if the frame has to wait for the peer's rate. Its connection is then not read.
  func isWithinRate(_ frame: PeerFrame, from client: PeerConnection) -> Bool {
    guard let limiter = client.limiter else { return true }
    let cost: (messages: Int, bytes: Int)
    switch frame {
    case .send(_, let number, _, let batch) where number > 0:
      cost = (batch.ratedCount, batch.bytes.count)
    case .store(.chunk(_, let bytes)): cost = (0, bytes.count)
    // Or empty files would be a way to fill the history.
    case .store(.share): cost = (1, 0)
    default: return true
    }
    let since = client.throttledSince.take() ?? context.now
    guard
      let release = limiter.take(
        messages: cost.messages, bytes: cost.bytes, waitingSince: since, now: context.now)
    else { return true }
    client.throttledSince = since
    client.connection.wait(for: .rate)
    throttled.set(client.connection, to: release)
    return false
  }

  func resumeThrottled() {
    guard let connection = throttled.takeDue(at: context.now), connection.input.wait == .rate else {
      return
    }
    connection.waitForTurn(in: connection.account.lightShare)
  }
}
