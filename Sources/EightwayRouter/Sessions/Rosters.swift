import EightwayWire

/// Every member that this relay knows. All changes to them pass through here, which keeps the
/// seats right and tells peers and other relays: always of lost seats before gained ones.
final class Rosters {
  struct Departure {
    let session: SessionID
    let reason: Reason
    var shortfalls: [Shortfall] = []
    var expiry = Instant.never
    var wasOwn = false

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
        + context.remotes.flatMap { remote in remote.bridges.map { (remote.runID, $0) } })
  }

  /// For a `change` to who may hear whom among members that are here already.
  func changeRules(_ change: () -> Void) {
    let announcements = members { _ in true }.map(Announcement.init(of:))
    change()
    rulesChanged()
    // A lane may open only once both of its ends have been introduced.
    let affected = announcements.map { $0.tellRosters() }
    for (announcement, others) in zip(announcements, affected) {
      announcement.bindTracks(with: others)
    }
  }

  func add(_ claim: Claim, home: Member.Home, policy: ServicePolicy) -> Member {
    let member = Member(claim, in: sessions.open(claim.record.session, policy: policy), home: home)
    members[member.life] = member
    departures.remove(member.life)
    member.session.members.append(member)
    enlist(member)
    place(member, Announcement(ofNewcomer: member), from: nil)
    return member
  }

  /// `change` may alter anything about the member but its session.
  func update(_ member: Member, _ change: (Member) -> Void) {
    let (announcement, mesh) = (Announcement(of: member), member.mesh)
    member.session.seating.remove(member)
    let (peer, host) = (member.peer, member.host)
    change(member)
    if peer !== member.peer || host !== member.host {
      member.slot?.close()
      member.closeOrigin()
      delist(member, peer: peer, host: host)
      enlist(member)
    }
    place(member, announcement, from: mesh)
  }

  func remove(_ member: Member, because failure: Failure, shortfalls: [Shortfall] = []) {
    let reason = failure.reason
    member.slot?.send { .ended(slot: $0, failure) }
    for other in member.roster {
      other.tell(left: member.life, because: reason, shortfalls: shortfalls)
    }
    member.origin?.dropAll()
    while let oldest = departures.oldest, oldest.value.expiry <= context.now {
      departures.remove(oldest.key)
    }
    // Whoever was away for it is back by then, or has been given up.
    let expiry = context.now + member.session.policy.terms.grace + .seconds(120)
    departures.insert(
      Departure(
        session: member.session.id, reason: reason, shortfalls: Array(shortfalls.prefix(32)),
        expiry: expiry, wasOwn: member.host == nil),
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

  /// Moves everyone at once, so that nobody is ever out of another's roster.
  func move(allOf old: Session, to session: Session) {
    let (movers, stayers) = (old.members, session.members)
    var seating = session.seating
    for member in movers { seating.add(member) }
    var displaced: [Member] = []
    for member in movers {
      for twin in session.members(with: member.life.peer) {
        let earlier = twin.isBorn(before: member) ? twin : member
        if !earlier.isShadowed { shadow(earlier, noting: &displaced) }
      }
    }
    for member in movers.flatMap({ seating.losers(of: $0.mesh) }) where member.isSeated {
      unseat(member, noting: &displaced)
    }

    (session.seating, session.members, old.members) = (seating, stayers + movers, [])
    sessions.closeIfEmpty(old)
    for member in movers { (member.session, member.claim.record.session) = (session, session.id) }
    for member in movers { Announcement.publish(member, in: context) }
    let pairs = movers.flatMap { mover in stayers.filter(mover.isConcerned).map { (mover, $0) } }
    for (mover, stayer) in pairs {
      mover.introduce(stayer)
      stayer.introduce(mover)
    }
    for (mover, stayer) in pairs {
      mover.origin?.found(stayer)
      stayer.origin?.found(mover)
    }
    for member in displaced where member.isShadowed { promote(in: member.mesh, of: session) }
    report(displaced)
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
    member.published = nil
    member.session.members.removeAll { $0 === member }
    member.session.seating.remove(member)
    sessions.closeIfEmpty(member.session)
    delist(member, peer: member.peer, host: member.host)
  }

  private func enlist(_ member: Member) {
    member.host?.memberCount += 1
    member.peer?.members.append(member)
    if member.host == nil, !member.session.isNearby { ownCount += 1 }
  }

  private func delist(_ member: Member, peer: Peer?, host: RemoteRelay?) {
    host?.memberCount -= 1
    guard let peer else { return }
    if !member.session.isNearby { ownCount -= 1 }
    peer.members.removeAll { $0 === member }
    directory.forgetIfIdle(peer)
  }

  /// Enters the member's claim. Those whom it displaces are told of first.
  private func place(_ member: Member, _ announcement: Announcement, from oldMesh: Label?) {
    let session = member.session
    session.seating.add(member)
    let twins = session.members(with: member.life.peer)
    let latest = twins.max { $0.isBorn(before: $1) }
    let outlived = twins.filter { $0 !== member && $0 !== latest && !$0.isShadowed }
    var displaced: [Member] = []
    for other in outlived { shadow(other, noting: &displaced) }
    member.isShadowed = member !== latest
    seat(member, announcement, noting: &displaced)
    if let latest, latest.isShadowed {
      let announcement = Announcement(of: latest)
      latest.isShadowed = false
      seat(latest, announcement, noting: &displaced)
    }
    if let oldMesh { promote(in: oldMesh, of: session) }
    for other in outlived { promote(in: other.mesh, of: session) }
    report(displaced)
  }

  private func seat(
    _ member: Member, _ announcement: Announcement, noting displaced: inout [Member]
  ) {
    let losers = member.session.seating.losers(of: member.mesh)
    for other in losers where other !== member && other.isSeated {
      unseat(other, noting: &displaced)
    }
    member.isSeated = !member.isShadowed && !losers.contains { $0 === member }
    announcement.make(in: context)
    if !member.isSeated { displaced.append(member) }
  }

  private func shadow(_ member: Member, noting displaced: inout [Member]) {
    change(member) { ($0.isShadowed, $0.isSeated) = (true, false) }
    displaced.append(member)
  }

  private func unseat(_ member: Member, noting displaced: inout [Member]) {
    // Its own peer counts itself in the mesh, so it must not hear of the newcomer.
    member.slot?.evict()
    change(member) { $0.isSeated = false }
    displaced.append(member)
  }

  private func report(_ displaced: [Member]) {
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
    let announcement = Announcement(of: member)
    change(member)
    announcement.make(in: context)
  }
}

extension Session {
  func members(with id: NodeID) -> [Member] { members.filter { $0.life.peer == id } }
}
