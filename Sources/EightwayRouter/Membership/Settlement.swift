import EightwayWire

/// The three ways in which a claim changes (`add`, `edit` and `remove`), and what follows from them.
extension MemberTable {
  mutating func add(_ member: Member, under service: ServicePolicy) {
    open(member.session, under: service)
    departures.forget(member.life)
    update(member)
  }

  /// `change` may alter anything about the member but its session and its standing.
  mutating func edit(_ life: Life, _ change: (inout Member) -> Void) {
    guard var member = members[life] else { return }
    change(&member)
    update(member)
  }

  mutating func update(_ member: Member) {
    var (member, old) = (member, members[member.life])
    member.lastPresent = member.isAway ? min(now, old?.lastPresent ?? .zero) : .never
    // Under another relay's rules, it is paired afresh anyway.
    if old == nil || old?.host != member.host { member.edition = bridges.edition }
    guard member != old else { return }
    if let old { sessions[old.session]?.seating.remove(old) }
    let twins = twins(member.life.peer, in: member.session).filter { $0.life != member.life }
    for verdict in judge([twins + [member]], vacating: old?.mesh, in: member.session) {
      commit(verdict)
    }
  }

  mutating func remove(_ life: Life, because failure: Failure, shortfalls: [Shortfall] = []) {
    guard let member = members[life] else { return }
    let session = member.session
    let departure = Departure(
      life: life, session: session, reason: failure.reason, shortfalls: shortfalls)
    report(departure, of: member, because: failure)
    if let join = unansweredJoin, join.life == life {
      unansweredJoin = nil
      changes.append(.refused(join, failure, closesConnection: false))
    }
    departures.add(
      departure, wasLocal: member.isLocal, grace: grace(in: session),
      room: policy.limits.cacheBytes, now: now)
    members[life] = nil
    sessions[session]?.remove(life)
    sessions[session]?.seating.remove(member)
    deadlines.cancel(life)
    displaced.remove(life)
    unfile(member)
    noteAbsence(of: member, isAbsent: false)

    for verdict in judge([twins(life.peer, in: session)], vacating: member.mesh, in: session) {
      commit(verdict)
    }
    guard sessions[session]?.occupants.isEmpty == true else { return }
    sessions[session] = nil
    bridges.close(session)
  }

  mutating func open(_ session: SessionID, under service: ServicePolicy) {
    guard sessions[session] == nil else { return }
    sessions[session] = Session(session, policy: service, relay: runID)
    bridges.open(session)
  }

  /// Lines up the latest life of each identity for its mesh. Returns the members that then differ
  /// from the table, in the order in which peers may hear of them: losses first, and gains last.
  mutating func judge(_ identities: [[Member]], vacating mesh: Label? = nil, in session: SessionID)
    -> [Member]
  {
    var contenders: [Member] = []
    for twins in identities {
      let latest = Precedence.latest(of: twins)
      for twin in twins {
        sessions[session]?.seating.remove(twin)
        if twin.life == latest { sessions[session]?.seating.add(twin) }
      }
      contenders += twins
    }
    guard let seating = sessions[session]?.seating else { return [] }

    var verdicts: [Member] = []
    var judged = Set(contenders.map(\.life))
    func standing(at place: Int?) -> Member.Standing {
      place.map { $0 < seating.meshSize ? .seated : .unseated } ?? .superseded
    }
    for var member in contenders {
      member.standing = standing(at: seating.line(for: member.mesh).firstIndex(of: member.life))
      if member != members[member.life] { verdicts.append(member) }
    }
    for mesh in contenders.map(\.mesh) + (mesh.map { [$0] } ?? []) {
      for (place, life) in seating.line(for: mesh).enumerated() {
        guard members[life]?.standing != standing(at: place), judged.insert(life).inserted,
          var member = members[life]
        else { continue }
        member.standing = standing(at: place)
        verdicts.append(member)
      }
    }
    return verdicts.sorted { turn(of: $0) < turn(of: $1) }
  }

  /// Stores a verdict, and reports how it differs from what was there.
  mutating func commit(_ verdict: Member) {
    var member = verdict
    let (life, old) = (member.life, members[member.life])
    if member.isLocal, member.standing == .unseated, member.presence == .present {
      // Its peer counts itself in the mesh, so it must not hear of whoever takes its seat.
      changes.append(.roster(.evicted(life)))
      member.presence = reconnecting
    }
    noteDisplacement(of: member)
    switch member.presence {
    case .present: deadlines.cancel(life)
    case .reconnecting(let due), .away(let due): deadlines.set(life, to: due)
    }
    members[life] = member
    if let old {
      sessions[member.session]?.update(member, was: old)
    } else {
      sessions[member.session]?.add(member)
    }
    noteAbsence(of: member, isAbsent: member.isLocal && member.isInGrace)
    if old == nil || old?.host != member.host {
      file(member)
      if let old { unfile(old) }
    }
    report(member, was: old)
  }

  /// Whoever frees a seat is heard of before whoever takes it. One that changes mesh does both.
  private func turn(of verdict: Member) -> Int {
    switch verdict.standing {
    case .superseded: 0
    case .unseated: 1
    case .seated: members[verdict.life]?.standing == .seated ? 2 : 3
    }
  }

  /// `apply` ends by calling `relocate` for each. A seat can be won back in the same input, but a
  /// superseded life has been reported as replaced.
  private mutating func noteDisplacement(of member: Member) {
    let standing = displaced[member.life] == .superseded ? .superseded : member.standing
    if member.isLocal, standing != .seated {
      displaced.insert(standing, for: member.life)
    } else {
      displaced.remove(member.life)
    }
  }

  private mutating func file(_ member: Member) {
    if let host = member.host { relays[host, default: Relay()].memberCount += 1 }
    guard let peer = member.peer else { return }
    livesByPeer[peer, default: []].append(member.life)
    if !member.session.name.isNearby { seatCount += 1 }
  }

  private mutating func unfile(_ member: Member) {
    if let host = member.host { relays[host]?.memberCount -= 1 }
    guard let peer = member.peer else { return }
    if !member.session.name.isNearby { seatCount -= 1 }
    livesByPeer[peer]?.removeAll { $0 == member.life }
    guard livesByPeer[peer]?.isEmpty == true else { return }
    livesByPeer[peer] = nil
    changes.append(.peerIdle(peer))
  }
}
