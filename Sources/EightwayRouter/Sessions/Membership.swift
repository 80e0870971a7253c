import EightwayWire

/// The members of this relay: joining, coming over from another relay, being moved, and leaving.
final class Membership {
  /// A smaller difference between two relays' clocks is only the time that the news took.
  private static let clockTolerance = 1000

  private let context: Context
  private let rosters: Rosters
  private let grace: Grace
  private let merges: Merges

  init(context: Context, rosters: Rosters, grace: Grace, merges: Merges) {
    self.merges = merges
    self.context = context
    self.rosters = rosters
    self.grace = grace
  }

  var own: [Member] { rosters.members { $0.host == nil } }

  /// The lives that lately ended here for good.
  var departed: [(key: Life, value: Rosters.Departure)] {
    rosters.departures.all.filter {
      $0.value.wasOwn && $0.value.isFinal && $0.value.expiry > context.now
    }
  }

  /// A refusal ends only that slot. What is thrown ends the connection.
  func join(_ request: JoinRequest, as peer: Peer, on connection: Connection) throws(Failure) {
    guard connection.slot(numbered: request.slot) == nil else {
      throw .violation("slot \(request.slot) is in use")
    }
    let life = Life(peer: peer.id, number: request.life)
    var id = SessionID(service: peer.service, name: request.session)
    if id.name.isPrivate {
      id = merges.session(in: peer.service, withAnyOf: [life] + request.known)
    }
    if let known = rosters.members[life] {
      guard known.host != nil || known.peer === peer, known.session.id == id, known.slot == nil
      else {
        throw .violation("that life is in use")
      }
    }
    do throws(Failure) {
      let member =
        if let known = rosters.members[life] {
          try resume(known, as: peer, request)
        } else {
          try seat(life, of: peer, in: id, request)
        }
      merges.merge(member, with: request.known)
      guard rosters.members[life] === member else {
        throw member.isShadowed ? .replaced(in: id) : .lostSeat(of: member)
      }
      bringIn(member, request, on: connection)
    } catch {
      // One that had a seat has messages to lose, so it is put off to try again, here or elsewhere.
      if request.lastMesh != nil, error == context.peerLimitFailure { throw error }
      connection.refuse(slot: request.slot, error)
    }
  }

  func merge(_ member: Member, with lives: [Life]) { merges.merge(member, with: lives) }

  /// For a member whose connection has gone. If `isMoving`, it has a moment to join on another.
  func detach(_ member: Member, isMoving: Bool) {
    member.slot?.close()
    grace.start(for: member, patiently: isMoving)
  }

  /// Those who lack some of its messages are told so, or a stream cut short would look whole.
  func leave(_ member: Member) {
    rosters.remove(
      member, because: Failure(.left, "the peer left"), shortfalls: member.origin?.shortfalls ?? [])
  }

  func infoChanged(of peer: Peer) {
    for member in peer.members where member.claim.record.info != peer.info && member.peer === peer {
      rosters.update(member) { $0.claim.record.info = $0.claim.record.info.merged(with: peer.info) }
    }
  }

  /// For a member that has lost to a claim from another relay.
  func displace(_ member: Member) {
    guard case .here(_, let named) = member.home else { return }
    guard !member.isShadowed else {
      return rosters.remove(member, because: .replaced(in: member.session.id))
    }
    // It has been asked to join again, and is away if it does not.
    defer {
      if rosters.members[member.life] === member { grace.start(for: member, patiently: true) }
    }
    guard !member.isSeated else { return }
    guard
      let mesh = try? member.session.seating.choose(
        named: named, preferred: nil, in: member.session.id)
    else { return rosters.remove(member, because: .lostSeat(of: member)) }
    rosters.update(member) {
      ($0.claim.record.mesh, $0.claim.stamp) = (mesh, context.clock.next(at: context.now))
    }
  }

  /// A relay that has just started counts from zero. Moving its stamps along with its clock keeps
  /// its newcomers from outranking those who sat down long before.
  func adoptClock(_ theirs: Int) {
    let jump = context.clock.adopt(theirs, at: context.now)
    guard jump > Self.clockTolerance else { return }
    for member in own.reversed() where rosters.members[member.life] === member {
      rosters.update(member) {
        $0.claim.stamp = min(Limits.stamp, $0.claim.stamp + jump)
        if $0.claim.birth > 0 { $0.claim.birth = min(Limits.stamp, $0.claim.birth + jump) }
      }
    }
  }

  /// It keeps its stamp, here or coming from another relay.
  private func resume(_ member: Member, as peer: Peer, _ request: JoinRequest) throws(Failure)
    -> Member
  {
    if member.host != nil {
      guard peer.attachment > member.attachment else { throw .superseded }
      try checkRoom(for: peer, in: member.session.id)
    }
    if member.isLost || member.host != nil { context.notices.append(.returned(member.record)) }
    rosters.update(member) { member in
      member.home = .here(peer, insistsOn: request.mesh)
      member.claim.attachment = peer.attachment
      member.claim.record.isAway = false
      (member.claim.record.features, member.claim.record.fields) = (peer.features, request.fields)
      member.claim.record.info = member.claim.record.info.merged(with: peer.info)
      grace.stop(for: member)
    }
    return member
  }

  private func seat(_ life: Life, of peer: Peer, in id: SessionID, _ request: JoinRequest)
    throws(Failure) -> Member
  {
    if let departure = rosters.departures[life], departure.isFinal {
      throw departure.reason == .replaced
        ? .replaced(in: id) : Failure(.left, "this life has ended")
    }
    let policy = try context.policy.admit(to: id.service, with: peer.credential)
    let session = rosters.sessions[id]
    let rivals = session?.members(with: peer.id) ?? []
    // A life that is only returning is the older one, or the two would take turns for ever.
    let isNew = request.lastMesh == nil
    guard isNew || rivals.allSatisfy({ $0.host == nil ? $0.slot == nil : $0.record.isAway }) else {
      throw .replaced(in: id)
    }
    if !rivals.contains(where: { $0.host == nil }) { try checkRoom(for: peer, in: id) }
    guard (session?.members.count ?? 0) - rivals.count < Limits.peersPerSession else {
      throw Failure(.full, "\(id) has reached the limit of \(Limits.peersPerSession) peers")
    }
    var seating = rosters.sessions.seating(of: id, policy: policy)
    for rival in rivals { seating.remove(rival) }
    let mesh = try seating.choose(
      named: request.mesh, preferred: request.lastMesh ?? rivals.first?.mesh, in: id)
    for rival in rivals {
      if rival.host != nil { context.broadcast(.gone(rival.life, .replaced), about: id.service) }
      rosters.remove(rival, because: .replaced(in: id))
    }

    let stamp = context.clock.next(at: context.now)
    var record = MemberRecord(
      life: life, name: peer.name, session: id, mesh: mesh, isAway: false, info: peer.info)
    record.certificate = request.certificate
    (record.features, record.fields) = (peer.features, request.fields)
    context.notices.append(.joined(record))
    if !id.name.isNearby { context.totals.joins += 1 }
    return rosters.add(
      Claim(record: record, attachment: peer.attachment, stamp: stamp, birth: isNew ? stamp : 0),
      home: .here(peer, insistsOn: request.mesh), policy: policy)
  }

  private func checkRoom(for peer: Peer, in id: SessionID) throws(Failure) {
    let most = context.policy.limits.sessionsPerPeer
    guard id.name.isNearby || rosters.ownCount < context.policy.limits.peers else {
      throw context.peerLimitFailure
    }
    guard peer.members.count < most else {
      throw .limit(most, "sessions for one peer", "sessions_per_peer")
    }
  }

  /// The order is what keeps the promises: lost seats, then the roster, and only then messages.
  private func bringIn(_ member: Member, _ request: JoinRequest, on connection: Connection) {
    if let timer = member.graceTimer { context.timers.cancel(timer) }
    let slot = Slot(request.slot, of: member, on: connection, isPaused: request.isPaused)
    for life in request.known {
      guard let departure = rosters.departures[life], member.session.adjoins(departure.session)
      else { continue }
      member.tell(left: life, because: departure.reason, shortfalls: departure.shortfalls)
    }
    let roster = member.roster
    roster.forEach(member.introduce)
    slot.allow(context.allowance)
    slot.send { .joined(slot: $0, mesh: member.mesh) }
    // The sender is about to repeat its tracks and all that is unconfirmed, as after a restart.
    member.closeOrigin()
    for other in roster { other.origin?.found(member) }
  }
}

extension Failure {
  static let superseded = Failure(.superseded, "a newer connection of this peer took over")

  static func replaced(in session: SessionID) -> Failure {
    Failure(.replaced, "another peer with the same identity joined \(session)")
  }

  fileprivate static func lostSeat(of member: Member) -> Failure {
    Failure(
      .full, "peers on other relays took the seats of \(member.session.id)/\(member.mesh) first")
  }
}
