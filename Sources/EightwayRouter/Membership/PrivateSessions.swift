import EightwayWire

/// Finding and merging private sessions.
///
/// A peer cannot name a private session. It names a life in one, whose random number only that
/// session's members and those whom they invite have. So a relay needs to remember nothing: after
/// a restart, each peer's roster leads back to the others. Where that life's client can answer a
/// knock, naming it only asks.
extension MemberTable {
  struct Knock: Hashable {
    let life: Life
    let visitor: Life
  }

  private static let knockTime = Interval.seconds(10)
  /// After a restart each member names all the others, and any one of them will do.
  private static let knocksPerSession = 3

  /// The session that the life is in, or that of one in its roster, or a new one.
  mutating func privateSession(for join: Join) -> SessionID {
    let service = join.peer.service
    for life in [join.life] + join.request.known.filter({ !answersKnocks($0) }) {
      if let session = privateSession(of: life, in: service) { return session }
    }
    // The lower name survives a merge. The older session is likely to be the larger.
    let stamp = String(clock.next(at: now) + 1 << 52, radix: 16)
    return SessionID(
      service: service, name: Label(valid: "\(Label.unnamed)-\(stamp)-\(String(runID, radix: 16))"))
  }

  /// Lives that are not known are passed over: their relay may be out of reach, and the peer asks again.
  mutating func merge(_ life: Life, with others: [Life]) {
    guard let session = members[life]?.session, session.name.isPrivate,
      let policy = sessions[session]?.policy
    else { return }
    let most = policy.whenFull == .refuse ? policy.terms.meshSize : Limits.peersPerSession
    var (tooLarge, knocked) = (Set<SessionID>(), [SessionID: Int]())
    for other in others {
      guard let ours = privateSession(of: life, in: session.service),
        let theirs = privateSession(of: other, in: session.service), theirs != ours
      else { continue }
      if tooLarge.contains(theirs) || peerCount(of: ours, and: theirs) > most {
        tooLarge.insert(theirs)
        let failure = Failure(.full, "together the two sessions would have more than \(most) peers")
        changes.append(.roster(.unmerged(life, with: other, failure)))
      } else if !answersKnocks(other)
        || knocks.remove(Knock(life: life, visitor: other)) ?? .zero > now
      {
        merge(ours, theirs)
      } else if knocked[theirs, default: 0] < Self.knocksPerSession, members[other]?.isAway == false
      {
        knocked[theirs, default: 0] += 1
        knock(on: other, by: life)
      }
    }
  }

  mutating func knock(on life: Life, by visitor: Life) {
    guard let member = members[life], member.session.name.isPrivate else { return }
    if let host = member.host {
      return changes.append(.federation(.knocked(life, by: visitor, at: host)))
    }
    // One that is repeated sooner than any client would is passed over.
    let knock = Knock(life: life, visitor: visitor)
    guard knocks[knock] ?? .zero <= now + Self.knockTime + .milliseconds(-100) else { return }
    knocks.insert(now + Self.knockTime, for: knock)
    changes.append(.roster(.knocked(life, by: visitor)))
  }

  private func answersKnocks(_ life: Life) -> Bool {
    guard let member = members[life], member.claim.record.features.contains(.knocks) else {
      return false
    }
    return member.host.flatMap { relays[$0]?.agreement?.lacks.contains(.knocks) } != true
  }

  /// Other relays are told whenever it is news here.
  mutating func merge(_ first: SessionID, _ second: SessionID) {
    let ids = [current(first), current(second)].sorted { $0.name.description < $1.name.description }
    guard ids[0] != ids[1], ids.allSatisfy(\.name.isPrivate) else { return }
    successors.insert(ids[0], for: ids[1])
    changes.append(.federation(.merged(ids[1], into: ids[0])))
    move(allOf: ids[1], to: ids[0])
  }

  /// Returns the session that a claim from another relay means by now, and tells that relay if it
  /// is behind. A life that is claimed in two private sessions merges them.
  mutating func reconcileSession(of record: MemberRecord, with relay: RelayRunID) -> SessionID {
    let named = record.session
    guard named.name.isPrivate else { return named }
    if let known = privateSession(of: record.life, in: named.service) { merge(known, named) }
    let session = current(named)
    if session != named { changes.append(.federation(.merged(named, into: session, to: relay))) }
    return session
  }

  /// Moves everyone at once, so that nobody is ever out of another's roster.
  private mutating func move(allOf old: SessionID, to new: SessionID) {
    guard let source = sessions[old] else { return }
    open(new, under: source.policy)
    let stayers = sessions[new]?.lives ?? []
    var ids: Set<NodeID> = []
    let identities = source.lives.filter { ids.insert($0.peer).inserted }.map {
      twins($0.peer, in: new) + twins($0.peer, in: old)
    }
    let verdicts = judge(identities, in: new)

    // Each side hears who has lost a seat before it hears of the other side.
    for member in verdicts where member.standing != .seated { commit(member) }
    for life in source.lives {
      members[life]?.claim.record.session = new
      guard let member = members[life] else { continue }
      sessions[new]?.add(member)
      changes.append(.roster(.merged(life, into: new)))
      if member.isLocal { changes.append(.federation(.claimed(member.claim, isOnlyInfo: false))) }
    }
    sessions[old] = nil
    introduce(source.lives, to: stayers)
    for var member in verdicts where member.standing == .seated {
      member.claim.record.session = new
      commit(member)
    }
  }

  private func peerCount(of first: SessionID, and second: SessionID) -> Int {
    guard let first = sessions[first], let second = sessions[second] else { return 0 }
    return first.peerCount(with: second)
  }

  private func privateSession(of life: Life, in service: ServiceType) -> SessionID? {
    guard let session = members[life]?.session else { return nil }
    return session.service == service && session.name.isPrivate ? session : nil
  }

  /// Each step leads to a lower name, so this ends.
  private func current(_ id: SessionID) -> SessionID {
    var id = id
    while let next = successors[id] { id = next }
    return id
  }
}
