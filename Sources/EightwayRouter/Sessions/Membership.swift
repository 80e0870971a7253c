import EightwayWire

/// The course of a life: joining, going away, returning and leaving.
final class Membership {
  private struct Departure {
    let session: SessionID
    let reason: Reason
  }

  private let context: Context
  private let directory: Directory
  private var sessions: Sessions
  private(set) var members: [Life: Member] = [:]
  /// Tells a peer that was away who left meanwhile, and a replaced life not to come back.
  private var departures = BoundedMap<Life, Departure>(capacity: 16_384)

  init(context: Context, directory: Directory, run: UInt64) {
    self.context = context
    self.directory = directory
    sessions = Sessions(bridges: context.policy.bridges, run: run)
  }

  /// A refusal ends only that slot. What is thrown is a violation, and ends the connection.
  func join(_ request: JoinRequest, as peer: Peer, on connection: Connection) throws(Failure) {
    guard connection.slot(numbered: request.slot) == nil else {
      throw .violation("slot \(request.slot) is in use")
    }
    let life = Life(peer: peer.id, number: request.life)
    let member: Member
    if let known = members[life] {
      guard known.peer === peer, known.session.id.name == request.session, known.slot == nil else {
        throw .violation("that life is in use")
      }
      member = known
      if member.isAway { context.notices.append(.returned(member.record)) }
    } else {
      do {
        member = try seat(life, of: peer, request)
        context.notices.append(.joined(member.record))
      } catch {
        context.notices.append(.refused(address: connection.address, error))
        return connection.send(.ended(slot: request.slot, error))
      }
    }
    bringIn(member, request, on: connection)
  }

  /// For a member whose connection has gone. If a newer one has taken its place, the member has a
  /// moment to join on that, so that others never see it away.
  func detach(_ member: Member, isSuperseded: Bool) {
    member.slot?.close()
    if isSuperseded { advance(member, in: Limits.heartbeat) } else { advance(member) }
  }

  func remove(_ member: Member, because failure: Failure) {
    let reason = failure.reason
    member.slot?.send { .ended(slot: $0, failure) }
    for other in member.roster {
      other.slot?.send {
        .left(slot: $0, life: member.life, reason: reason, acked: other.acked(by: member.life))
      }
    }
    member.origin?.dropAll()
    departures.insert(Departure(session: member.session.id, reason: reason), for: member.life)
    context.notices.append(.left(member.record, reason))
    discard(member)
  }

  /// Lets go of everyone without a word: to their peers the relay has merely stopped.
  func discardAll() {
    for member in members.values { discard(member) }
  }

  /// The next step for a member with no connection: first away, then gone.
  private func advance(_ member: Member) {
    guard !member.isAway else {
      return remove(member, because: Failure(.timeout, "away for longer than the grace"))
    }
    member.isAway = true
    member.announce()
    context.notices.append(.away(member.record))
    advance(member, in: member.peer.policy.terms.grace)
  }

  private func advance(_ member: Member, in delay: Interval) {
    let timer = member.graceTimer ?? Timer { [unowned self, unowned member] in advance(member) }
    member.graceTimer = timer
    context.timers.set(timer, to: context.now + delay)
  }

  private func discard(_ member: Member) {
    member.slot?.close()
    member.origin.take()?.close()
    if let timer = member.graceTimer { context.timers.cancel(timer) }
    members[member.life] = nil
    member.session.members.removeAll { $0 === member }
    member.session.seating.release(member.mesh)
    sessions.closeIfEmpty(member.session)
    member.peer.members.removeAll { $0 === member }
    directory.forgetIfIdle(member.peer)
  }

  private func seat(_ life: Life, of peer: Peer, _ request: JoinRequest) throws(Failure) -> Member {
    let id = SessionID(service: peer.service, name: request.session)
    let replaced = Failure(.replaced, "another peer with the same identity joined \(id)")
    if let reason = departures[life]?.reason, reason != .timeout {
      throw reason == .replaced ? replaced : Failure(reason, "this life has ended")
    }
    let rival = sessions[id]?.members.first { $0.life.peer == peer.id }
    // A life that is only returning is the older one, or the two would take turns for ever.
    guard rival?.slot == nil || request.lastMesh == nil else { throw replaced }
    if rival == nil { try checkRoom(for: peer) }

    var seating = sessions.seating(of: id, policy: peer.policy)
    if let rival { seating.release(rival.mesh) }
    let mesh = try seating.choose(
      named: request.mesh, preferred: request.lastMesh ?? rival?.mesh, in: id)
    if let rival { remove(rival, because: replaced) }

    let member = Member(
      life: life, peer: peer, session: sessions.open(id, policy: peer.policy), mesh: mesh)
    member.session.seating.take(mesh)
    member.session.members.append(member)
    peer.members.append(member)
    members[life] = member
    departures.remove(life)
    return member
  }

  private func checkRoom(for peer: Peer) throws(Failure) {
    guard members.count < context.policy.peerLimit else {
      throw Failure(.busy, "the relay has reached its limit of \(context.policy.peerLimit) peers")
    }
    guard peer.members.count < Limits.sessionsPerConnection else {
      throw Failure(.busy, "a peer may be in at most \(Limits.sessionsPerConnection) sessions")
    }
  }

  /// The order is what keeps the promises: lost seats, then the roster, and only then messages.
  private func bringIn(_ member: Member, _ request: JoinRequest, on connection: Connection) {
    if let timer = member.graceTimer { context.timers.cancel(timer) }
    let slot = Slot(request.slot, of: member, on: connection, isPaused: request.isPaused)
    for life in request.known {
      guard let departure = departures[life], member.session.adjoins(departure.session) else {
        continue
      }
      slot.send {
        .left(slot: $0, life: life, reason: departure.reason, acked: member.acked(by: life))
      }
    }
    let roster = member.roster
    for other in roster {
      slot.send { .member(slot: $0, reach: member.reach(to: other), record: other.record) }
    }
    slot.send { .joined(slot: $0, mesh: member.mesh) }

    // The sender is about to repeat its tracks and all that is unconfirmed, as after a restart.
    member.origin.take()?.close()
    member.isAway = false
    member.announce()
    for other in roster { other.origin?.found(member) }
  }
}
