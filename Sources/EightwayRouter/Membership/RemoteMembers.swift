import EightwayWire

/// The members of other relays, as those relays tell of them.
extension MemberTable {
  /// A smaller difference between two relays' clocks is only the time that the news took.
  private static let clockTolerance = 1000

  mutating func take(_ claim: Claim, from relay: RelayRunID) {
    var claim = claim
    adoptClock(claim.stamp)
    claim.record.session = reconcileSession(of: claim.record, with: relay)
    let (life, session) = (claim.record.life, claim.record.session)
    if let reason = departures[life]?.reason, reason.isFinal {
      // Whoever told this relay did not manage to tell that one.
      let departure = Departure(life: life, session: session, reason: reason)
      return changes.append(.federation(.gone(departure, to: relay)))
    }
    let home = Member.Home.remote(relay, channel: relays[relay]?.channel ?? 0)
    // Its relay goes by the new bridges already, and a feed may follow this claim.
    updateBridges(of: life)
    guard let known = members[life] else {
      guard let service = policy.service(session.service) else { return }
      return add(Member(claim: claim, home: home), under: service)
    }
    // Of two relays that claim one life, the one with its newer connection has it.
    guard (claim.attachment, relay) >= (known.claim.attachment, known.host ?? runID),
      session == known.session
    else { return }
    claim.record.info = known.claim.record.info.merged(with: claim.record.info)
    edit(life) { ($0.claim, $0.home, $0.presence) = (claim, home, .present) }
  }

  /// Any relay may say that a life is over for good, but only its own that it timed out or moved.
  mutating func gone(
    _ life: Life, because reason: Reason, shortfalls: [Shortfall], says relay: RelayRunID
  ) {
    guard let member = members[life], shares(member.session.service, with: relay),
      reason.isFinal || member.host == relay
    else { return }
    if reason == .moved { return markUnconfirmed(life, at: relay) }
    if let host = member.host, host != relay {
      // The relay that says so may die before it has told the member's own.
      let departure = Departure(
        life: life, session: member.session, reason: reason, shortfalls: shortfalls)
      changes.append(.federation(.gone(departure, to: host)))
    }
    remove(life, because: .ended(reason, in: member.session), shortfalls: shortfalls)
  }

  /// An agreement changes when either relay reloads its config.
  mutating func agree(_ agreement: Agreement, with relay: RelayRunID, clock: Int) {
    // Before the other relay is told of any member, so that it never sees the old stamps.
    adoptClock(clock)
    defer { changes.append(.federation(.agreed(relay))) }
    let old = relays[relay] ?? Relay()
    guard agreement != old.agreement else { return }
    if old.memberCount > 0, old.agreement?.sharesAlike(agreement) != true {
      let unshared = members { $0.host == relay && !agreement.shares($0.session.service) }
      for member in unshared { expire(member) }
      // A bridge between two services holds only where both are shared.
      let before = members { $0.host == relay }.map { ($0.life, bridgedPairings(of: $0)) }
      relays[relay]?.agreement = agreement
      for (life, pairings) in before { reportBridges(of: life, were: pairings) }
    }
    relays[relay, default: old].agreement = agreement
    setBridges(agreement.bridges, of: relay)
  }

  mutating func setReachable(_ relay: RelayRunID, _ isReachable: Bool) {
    relays[relay, default: Relay()].isReachable = isReachable
    queueReviews(of: lives(at: relay))
  }

  /// Its relay may no longer have it. If some relay does, a claim follows in a moment.
  mutating func markUnconfirmed(_ life: Life, at relay: RelayRunID) {
    edit(life) { $0.home = .unconfirmed(relay) }
    lose(life, isReconnecting: true)
  }

  mutating func forget(_ relay: RelayRunID) {
    for member in members(where: { $0.host == relay }) { expire(member) }
    relays[relay] = nil
    setBridges([], of: relay)
  }

  func lives(at relay: RelayRunID) -> [Life] {
    relays[relay]?.memberCount ?? 0 > 0 ? lives { $0.host == relay } : []
  }

  /// This relay, which is nil, shares every service that it has a member of.
  func shares(_ service: ServiceType, with relay: RelayRunID?) -> Bool {
    relay.map { relays[$0]?.agreement?.shares(service) == true } ?? true
  }

  /// A relay that has just started counts from zero. Moving its stamps along with its clock keeps
  /// its newcomers from outranking those who sat down long before.
  private mutating func adoptClock(_ theirs: Int) {
    let jump = clock.adopt(theirs, at: now)
    guard jump > Self.clockTolerance else { return }
    // The latest first, so that they keep their order at every step.
    for life in lives(where: \.isLocal).reversed() {
      edit(life) {
        $0.claim.stamp = min(Limits.stamp, $0.claim.stamp + jump)
        if $0.claim.birth > 0 { $0.claim.birth = min(Limits.stamp, $0.claim.birth + jump) }
      }
    }
  }
}
