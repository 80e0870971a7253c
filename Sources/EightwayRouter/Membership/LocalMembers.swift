import EightwayWire

/// The members of this relay: joining, coming over from another relay, and being moved.
extension MemberTable {
  mutating func join(_ join: Join) {
    do throws(Failure) {
      var session = SessionID(service: join.peer.service, name: join.request.session)
      if session.name.isPrivate { session = privateSession(for: join) }
      if let member = members[join.life] {
        try resume(member, in: session, for: join)
      } else {
        try seat(join, in: session)
      }
      // `apply` ends by calling `answer` with it.
      unansweredJoin = join
      merge(join.life, with: join.request.known)
    } catch {
      // A peer that had a seat has messages to lose, so it is to try again, here or elsewhere.
      let isPassing =
        join.isReturning && [policy.limits.peersFailure, join.shortage].contains(error)
      changes.append(
        .refused(join, error, closesConnection: isPassing || error.reason == .protocolError))
    }
  }

  mutating func answer(_ join: Join) {
    // It may have been moved since its join began, and has no need to ask again.
    edit(join.life) { $0.presence = .present }
    guard let member = members[join.life] else { return }
    let departed = join.request.known.compactMap { departures[$0] }.filter {
      bridges.adjoins(member.session, $0.session)
    }
    let roster = pairings(of: member)
    changes.append(.admitted(join, Seat(record: member.record, departed: departed, roster: roster)))
  }

  mutating func setInfo(of peer: PeerRun, to info: VersionedInfo) {
    for life in livesByPeer[peer] ?? [] {
      edit(life) { $0.claim.record.info = $0.claim.record.info.merged(with: info) }
    }
  }

  /// Finds another mesh for a member that lost its seat, or else ends it. Its peer has been
  /// evicted, and learns of the new mesh when it joins again, through `resume`.
  mutating func relocate(_ life: Life, lostAs standing: Member.Standing) {
    displaced.remove(life)
    guard let member = members[life], case .local(_, let named) = member.home else { return }
    guard standing == .unseated else { return remove(life, because: .replaced(in: member.session)) }
    let seating = sessions[member.session]?.seating
    guard let mesh = try? seating?.choose(named: named, preferred: nil, in: member.session) else {
      let cause = "peers on other relays took the seats of \(member.session)/\(member.mesh) first"
      return remove(life, because: Failure(.full, cause))
    }
    let stamp = clock.next(at: now)
    edit(life) { ($0.claim.record.mesh, $0.claim.stamp) = (mesh, stamp) }
  }

  /// Its peer is evicted first, as if it had lost its seat. It keeps the new one wherever it joins again.
  mutating func move(_ life: Life, to mesh: Label) {
    guard let member = members[life], let peer = member.peer, member.mesh != mesh,
      (try? sessions[member.session]?.seating.choose(
        named: mesh, preferred: nil, in: member.session)) != nil
    else { return }
    if member.presence == .present { changes.append(.roster(.evicted(life))) }
    let (stamp, presence) = (
      clock.next(at: now), member.presence == .present ? reconnecting : member.presence
    )
    edit(life) {
      ($0.claim.record.mesh, $0.claim.stamp) = (mesh, stamp)
      ($0.home, $0.presence) = (.local(peer, namedMesh: nil), presence)
    }
  }

  /// For a life that the table has. It keeps its stamp, here or coming from another relay.
  private mutating func resume(_ member: Member, in session: SessionID, for join: Join)
    throws(Failure)
  {
    guard member.session == session,
      !member.isLocal || member.peer == join.peer && member.presence != .present
    else { throw .violation("that life is in use") }
    // Those who have seen it take its name and role for settled.
    let (old, new) = (member.claim.record.fields, join.request.fields)
    guard (old.role, old.pass) == (new.role, new.pass) else {
      throw .violation("one life cannot change its pass")
    }
    if !member.isLocal {
      guard join.attachment > member.claim.attachment else { throw .superseded }
      try checkLimits(for: join, in: session)
    }
    if member.isInGrace || !member.isLocal { changes.append(.notice(.returned(member.record))) }
    edit(member.life) { member in
      (member.home, member.presence) = (.local(join.peer, namedMesh: join.request.mesh), .present)
      member.claim.attachment = join.attachment
      member.claim.record.isAway = false
      member.claim.record.info = member.claim.record.info.merged(with: join.info)
      member.claim.record.features = join.features
      member.claim.record.fields = join.request.fields
    }
  }

  /// For a life that the table does not have. It replaces any other lives of its ID.
  private mutating func seat(_ join: Join, in session: SessionID) throws(Failure) {
    if let reason = departures[join.life]?.reason, reason.isFinal {
      throw .ended(reason, in: session)
    }
    guard let service = policy.service(session.service) else { throw .unserved(session.service) }
    var record = MemberRecord(
      life: join.life, name: join.name, session: session, mesh: .lobby, isAway: false,
      info: join.info)
    (record.certificate, record.fields) = (join.request.certificate, join.request.fields)
    record.features = join.features

    let twins = twins(join.peer.id, in: session)
    if twins.contains(where: { $0.outlives(record, isReturning: join.isReturning) }) {
      throw .replaced(in: session)
    }
    if !twins.contains(where: \.isLocal) { try checkLimits(for: join, in: session) }
    guard makeRoom(in: session, besides: twins) else {
      throw Failure(.full, "\(session) has reached the limit of \(Limits.peersPerSession) peers")
    }
    record.mesh = try seating(of: session, under: service, without: twins).choose(
      named: join.request.mesh, preferred: join.request.lastMesh ?? twins.first?.mesh, in: session)

    for twin in twins {
      let departure = Departure(life: twin.life, session: session, reason: .replaced)
      if !twin.isLocal { changes.append(.federation(.gone(departure))) }
      remove(twin.life, because: .replaced(in: session))
    }
    let stamp = clock.next(at: now)
    let claim = Claim(
      record: record, attachment: join.attachment, stamp: stamp,
      birth: join.isReturning ? 0 : stamp)
    changes.append(.notice(.joined(record)))
    add(Member(claim: claim, home: .local(join.peer, namedMesh: join.request.mesh)), under: service)
  }

  private func seating(of id: SessionID, under service: ServicePolicy, without twins: [Member])
    -> Seating
  {
    var seating = sessions[id]?.seating ?? Seating(of: id, policy: service, relay: runID)
    for twin in twins { seating.remove(twin) }
    return seating
  }

  private mutating func checkLimits(for join: Join, in session: SessionID) throws(Failure) {
    let limits = policy.limits
    guard livesByPeer[join.peer]?.count ?? 0 < limits.sessionsPerPeer else {
      throw .limit(limits.sessionsPerPeer, "sessions for one peer", "sessions_per_peer")
    }
    if let shortage = join.shortage, !makeRoomInRelay(in: session.service) { throw shortage }
    let isFull = !session.name.isNearby && seatCount >= limits.peers
    if isFull, !makeRoomInRelay() { throw limits.peersFailure }
  }
}

extension Member {
  /// Whether this life keeps its place against another of its ID that is joining. Where the peer's
  /// own count does not say, one that is only returning is taken for the older, or two running
  /// copies of a peer would take turns for ever.
  fileprivate func outlives(_ joiner: MemberRecord, isReturning: Bool) -> Bool {
    let isInUse = isLocal ? presence == .present : !isAway
    return joiner.precedes(claim.record) || isReturning && isInUse && !claim.record.precedes(joiner)
  }
}

extension Failure {
  static let superseded = Failure(.superseded, "a newer connection of this peer took over")

  static func replaced(in session: SessionID) -> Failure {
    Failure(.replaced, "another peer with the same identity joined \(session)")
  }

  static func ended(_ reason: Reason, in session: SessionID) -> Failure {
    switch reason {
    case .replaced: .replaced(in: session)
    case .kicked: Failure(reason, "a moderator has removed this peer from \(session)")
    default: Failure(reason, "this life has ended")
    }
  }
}
