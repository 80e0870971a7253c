import EightwayWire

/// One life: a peer in its seat, on this relay or another.
final class Member {
  enum Home {
    /// `insistsOn` is the mesh that it named, from which it cannot be moved.
    case here(Peer, insistsOn: Label?)
    /// `isVouchedFor` is false while that relay may no longer have it.
    case there(RemoteRelay, isVouchedFor: Bool)
  }

  let life: Life
  /// It changes only when private sessions merge.
  var session: Session
  var home: Home
  /// What its relay says of it. Change it only through `Rosters.update`.
  var claim: Claim
  /// Its claim is among the earliest to its mesh.
  var isSeated = false
  /// A later life of its ID is in the session, and its relay has yet to end it.
  var isShadowed = false
  /// Its connection or its relay has gone, and the grace is running.
  var isLost = false
  var graceTimer: Timer?

  /// Its place on its connection here; nil while it has none.
  var slot: Slot?
  /// Made when it first sends, so a listener costs nothing.
  var origin: Origin?
  /// What rosters here, and other relays, were last told.
  var announced: MemberRecord?
  var published: Claim?

  init(_ claim: Claim, in session: Session, home: Home) {
    life = claim.record.life
    self.session = session
    self.claim = claim
    self.home = home
  }

  var mesh: Label { claim.record.mesh }
  var key: PendingInfo.Key { PendingInfo.Key(service: session.id.service, id: life.peer) }
  var attachment: Int { claim.attachment }

  var peer: Peer? {
    if case .here(let peer, _) = home { peer } else { nil }
  }

  var host: RemoteRelay? {
    if case .there(let remote, _) = home { remote } else { nil }
  }

  /// What a roster says of it.
  var record: MemberRecord {
    var record = claim.record
    if session.id.name.isPrivate {
      record.session = SessionID(service: session.id.service, name: .unnamed)
    }
    record.isSeated = isSeated
    record.isAway = record.isAway || isLost
    return record
  }

  func isEarlier(than other: Member) -> Bool {
    (claim.stamp, life.peer, life.number) < (other.claim.stamp, other.life.peer, other.life.number)
  }

  func reach(to other: Member) -> Reach {
    guard other.life.peer != life.peer, !isShadowed, !other.isShadowed else { return .nothing }
    guard other.session !== session else { return session.isNearby ? .nothing : .everything }
    // A relay knows nothing of a member whose service it does not share.
    guard host?.agreement?.shares(other.session.id.service) != false,
      other.host?.agreement?.shares(session.id.service) != false
    else { return .nothing }
    return session.reach(from: self, to: other)
  }

  /// A life that returned to a relay which did not know it has no birth, and counts as the older.
  /// But that is only a guess, so neither is put behind a life that is away.
  func isBorn(before other: Member) -> Bool {
    if claim.birth == 0 || other.claim.birth == 0 {
      if record.isAway != other.record.isAway { return record.isAway }
      if record.isAway, isShadowed != other.isShadowed { return isShadowed }
    }
    return (claim.birth, life.number) < (other.claim.birth, other.life.number)
  }

  /// Whether either can hear the other. Two members of other relays are no concern of this one.
  func isConcerned(with other: Member) -> Bool {
    (host == nil || other.host == nil)
      && (reach(to: other) != .nothing || other.reach(to: self) != .nothing)
  }

  var roster: [Member] {
    (session.members + session.neighbours.flatMap(\.members)).filter(isConcerned)
  }

  /// How far `other` has acknowledged this member's batches, as far as this relay has seen.
  func acked(by other: Life) -> Int { origin?.track(of: other)?.acked ?? 0 }

  func closeOrigin() { origin.take()?.close() }

  func tell(left life: Life, because reason: Reason, shortfalls: [Shortfall] = []) {
    let due = shortfalls.first { $0.recipient == self.life }?.number ?? 0
    slot?.send { .left(slot: $0, life: life, reason: reason, acked: acked(by: life), due: due) }
  }

  func introduce(_ other: Member) {
    slot?.send { .member(slot: $0, reach: reach(to: other), record: other.record) }
  }
}
