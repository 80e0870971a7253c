import EightwayWire

/// Every member that this relay knows. All changes to them pass through here, which keeps the
/// seats right and tells peers and other relays: always of lost seats before gained ones.
final class Rosters {
  struct Departure {
    let session: SessionID
    let reason: Reason
    var shortfalls: [Shortfall] = []

    /// Whether the life is over for good. One that only timed out, say, may come back.
    var isFinal: Bool { reason == .left || reason == .replaced }
  }

  var sessions: Sessions
  private(set) var members: [Life: Member] = [:]
  private(set) var ownCount = 0
  /// Tells a peer that was away who left meanwhile, and a replaced life not to come back.
  private(set) var departures = BoundedMap<Life, Departure>(capacity: 16_384)
  /// Given each member of this relay that has lost its seat or its place to a better claim.
  var onDisplaced: (Member) -> Void = { _ in }

  private let context: Context
  private let directory: Directory

  init(context: Context, directory: Directory, run: UInt64) {
    self.context = context
    self.directory = directory
    sessions = Sessions(run: run)
    rulesChanged()
  }

  /// In an order that does not vary from run to run.
  func members(where isWanted: (Member) -> Bool) -> [Member] {
    members.values.filter(isWanted).sorted { $0.isEarlier(than: $1) }
  }

  func rulesChanged() {
    sessions.setRules(
      context.policy.bridges.map { (nil, $0) }
        + context.remotes.flatMap { remote in remote.bridges.map { (remote.node, $0) } })
  }

  func add(_ claim: Claim, home: Member.Home, policy: ServicePolicy) -> Member {
    let member = Member(claim, in: sessions.open(claim.record.session, policy: policy), home: home)
    members[member.life] = member
    departures.remove(member.life)
    member.session.members.append(member)
    enlist(member)
    place(member, knownTo: [], from: nil)
    return member
  }

  /// `change` may alter anything about the member but its session.
  func update(_ member: Member, _ change: (Member) -> Void) {
    let (before, mesh) = (view(of: member), member.mesh)
    member.session.seating.remove(member)
    let (peer, host) = (member.peer, member.host)
    change(member)
    if peer !== member.peer || host !== member.host {
      member.slot?.close()
      member.closeOrigin()
      delist(member, peer: peer, host: host)
      enlist(member)
    }
    place(member, knownTo: before, from: mesh)
  }

  func remove(_ member: Member, because failure: Failure, shortfalls: [Shortfall] = []) {
    let reason = failure.reason
    member.slot?.send { .ended(slot: $0, failure) }
    for other in member.roster {
      other.tell(left: member.life, because: reason, shortfalls: shortfalls)
    }
    member.origin?.dropAll()
    departures.insert(
      Departure(
        session: member.session.id, reason: reason, shortfalls: Array(shortfalls.prefix(32))),
      for: member.life)
    if member.host == nil {
      context.notices.append(.left(member.record, reason))
      context.broadcast(
        .gone(member.life, reason, shortfalls: shortfalls), about: member.session.id.service)
    }
    discard(member)
    for other in member.session.members(with: member.life.peer) { update(other) { _ in } }
    promote(in: member.mesh, of: member.session)
  }

  /// Lets go of everyone without a word: to their peers the relay has merely stopped.
  func discardAll() {
    for member in members.values { discard(member) }
  }

  private func discard(_ member: Member) {
    member.slot?.close()
    member.closeOrigin()
    if let timer = member.graceTimer { context.timers.cancel(timer) }
    members[member.life] = nil
    member.session.members.removeAll { $0 === member }
    member.session.seating.remove(member)
    sessions.closeIfEmpty(member.session)
    delist(member, peer: member.peer, host: member.host)
  }

  private func enlist(_ member: Member) {
    member.host?.memberCount += 1
    member.peer?.members.append(member)
    if member.host == nil { ownCount += 1 }
  }

  private func delist(_ member: Member, peer: Peer?, host: Remote?) {
    host?.memberCount -= 1
    guard let peer else { return }
    ownCount -= 1
    peer.members.removeAll { $0 === member }
    directory.forgetIfIdle(peer)
  }

  /// Who here knows of `member`, and what they have been told that they may send it.
  private typealias View = [(member: Member, reach: Reach)]

  private func view(of member: Member) -> View { member.roster.map { ($0, $0.reach(to: member)) } }

  /// Enters the member's claim. Those whom it displaces are told of first.
  private func place(_ member: Member, knownTo before: View, from oldMesh: Label?) {
    let session = member.session
    session.seating.add(member)
    let twins = session.members(with: member.life.peer)
    let latest = twins.max { ($0.claim.birth, $0.life.number) < ($1.claim.birth, $1.life.number) }
    let losers = session.seating.losers(of: member.mesh)
    var displaced: [Member] = []
    for other in twins where other !== member && other !== latest && !other.isShadowed {
      change(other) { $0.isShadowed = true }
      displaced.append(other)
    }
    for other in losers where other !== member && other.isSeated {
      // Its own peer counts itself in the mesh, so it must not hear of the newcomer.
      other.slot?.evict()
      change(other) { $0.isSeated = false }
      displaced.append(other)
    }
    member.isShadowed = member !== latest
    member.isSeated = !losers.contains { $0 === member }
    tell(of: member, knownTo: before)
    if let latest, latest.isShadowed { change(latest) { $0.isShadowed = false } }
    if let oldMesh { promote(in: oldMesh, of: session) }

    if member.isShadowed || !member.isSeated { displaced.append(member) }
    for other in displaced where other.host == nil && members[other.life] === other {
      onDisplaced(other)
    }
  }

  private func promote(in mesh: Label, of session: Session) {
    for member in session.seating.winners(of: mesh) where !member.isSeated {
      change(member) { $0.isSeated = true }
    }
  }

  /// For a change that touches no claim.
  private func change(_ member: Member, _ change: (Member) -> Void) {
    let before = view(of: member)
    change(member)
    tell(of: member, knownTo: before)
  }

  private func tell(of member: Member, knownTo before: View) {
    publish(member)
    var told = Dictionary(uniqueKeysWithValues: before.map { ($0.member.life, $0.reach) })
    let isChanged = exchange(&member.announced, with: member.record) != member.announced
    let roster = member.roster
    for other in roster {
      let wasTold = told.removeValue(forKey: other.life) == other.reach(to: member)
      if isChanged || !wasTold { other.introduce(member) }
    }
    let strangers = before.map(\.member).filter { told[$0.life] != nil }
    for other in strangers {
      other.tell(left: member.life, because: member.isShadowed ? .replaced : .moved)
    }
    for other in roster + strangers {
      other.origin?.found(member)
      member.origin?.found(other)
    }
  }

  private func publish(_ member: Member) {
    let claim = member.host == nil ? member.claim : nil
    guard exchange(&member.published, with: claim) != claim else { return }
    context.broadcast(
      claim.map(ChannelFrame.claim) ?? .gone(member.life, .moved), about: member.session.id.service)
  }
}

extension Session {
  func members(with id: NodeID) -> [Member] { members.filter { $0.life.peer == id } }
}
