import EightwayWire

/// What each peer, and each other relay, is told when a member changes.
extension MemberTable {
  /// Tells other relays, then rosters, and only then lets messages flow.
  mutating func report(_ member: Member, was old: Member?) {
    if old == nil || old?.host != member.host {
      changes.append(.roster(.hosted(member.life, member.session, at: member.host)))
    }
    publish(member, was: old)
    let isNews = member.record != old?.record
    if isNews { changes.append(.roster(.recorded(member.record))) }
    let isPairedAlike = old?.isPairedLike(member) == true
    guard isNews || !isPairedAlike || old?.home != member.home else { return }

    let after = pairings(of: member)
    guard !isPairedAlike else {
      if isNews { list(member, to: after) }
      if old?.home != member.home { route(member.life, after) }
      return
    }
    let before = old.map(pairings(of:)) ?? []
    route(member.life, relist(member, from: before, to: after, isNews: isNews))
  }

  mutating func report(_ departure: Departure, of member: Member, because failure: Failure) {
    unlist(departure, from: pairings(of: member))
    changes.append(.roster(.removed(member.life, failure)))
    guard member.isLocal else { return }
    changes.append(.notice(.left(member.record, failure.reason)))
    changes.append(.federation(.gone(departure)))
  }

  /// For two private sessions that have just become one.
  mutating func introduce(_ movers: [Life], to stayers: [Life]) {
    var routes: [(Life, [Pairing])] = []
    let (movers, stayers) = (movers.compactMap { members[$0] }, stayers.compactMap { members[$0] })
    let occupants = (
      movers: movers.map(Session.Occupant.init), stayers: stayers.map(Session.Occupant.init)
    )
    for member in stayers { list(member, to: pairings(of: member, among: occupants.movers)) }
    for member in movers {
      let pairings = pairings(of: member, among: occupants.stayers)
      list(member, to: pairings)
      routes.append((member.life, pairings))
    }
    for (life, pairings) in routes { route(life, pairings) }
  }

  /// For a member that has stayed as it was, while the bridges that concern it have changed.
  mutating func reportBridges(of life: Life, were before: [Pairing]) {
    guard let member = members[life] else { return }
    let after = bridgedPairings(of: member)
    let all = relist(member, from: before, to: after, isNews: false)
    var told = Dictionary(uniqueKeysWithValues: before.map { ($0.other, $0.outbound) })
    for pairing in member.isLocal ? all : [] {
      let reader = [Pairing(other: life, isOtherLocal: true, inbound: pairing.outbound)]
      if pairing.isEmpty, let other = members[pairing.other] {
        unlist(Departure(life: other.life, session: other.session, reason: .moved), from: reader)
      } else if told.removeValue(forKey: pairing.other) != pairing.outbound {
        changes.append(.roster(.listed(pairing.other, to: reader)))
      }
    }
    // A lane may open only once both of its ends have been introduced.
    route(life, all)
  }

  private mutating func publish(_ member: Member, was old: Member?) {
    var published = old?.isLocal == true ? old?.claim : nil
    guard member.isLocal else {
      let departure = Departure(life: member.life, session: member.session, reason: .moved)
      if published != nil { changes.append(.federation(.gone(departure))) }
      return
    }
    guard published != member.claim else { return }
    published?.record.info = member.claim.record.info
    changes.append(.federation(.claimed(member.claim, isOnlyInfo: published == member.claim)))
  }

  /// Brings the rosters that had the member, or have it now, up to date. Returns all of them.
  private mutating func relist(
    _ member: Member, from before: [Pairing], to after: [Pairing], isNews: Bool
  ) -> [Pairing] {
    guard !before.isEmpty else {
      list(member, to: after)
      return after
    }
    var told = Dictionary(uniqueKeysWithValues: before.map { ($0.other, $0.inbound) })
    list(member, to: after.filter { told.removeValue(forKey: $0.other) != $0.inbound || isNews })
    let parted = before.filter { told[$0.other] != nil }.map {
      Pairing(other: $0.other, isOtherLocal: $0.isOtherLocal)
    }
    let reason = member.standing == .superseded ? Reason.replaced : .moved
    unlist(Departure(life: member.life, session: member.session, reason: reason), from: parted)
    return after + parted
  }

  private mutating func list(_ member: Member, to pairings: [Pairing]) {
    let readers = Self.local(pairings)
    if !readers.isEmpty { changes.append(.roster(.listed(member.life, to: readers))) }
  }

  private mutating func unlist(_ departure: Departure, from pairings: [Pairing]) {
    let readers = Self.local(pairings)
    if !readers.isEmpty { changes.append(.roster(.unlisted(departure, from: readers))) }
  }

  private mutating func route(_ life: Life, _ pairings: [Pairing]) {
    if !pairings.isEmpty { changes.append(.roster(.routed(life, routable(pairings, of: life)))) }
  }

  private static func local(_ pairings: [Pairing]) -> [Pairing] {
    pairings.allSatisfy(\.isOtherLocal) ? pairings : pairings.filter(\.isOtherLocal)
  }
}

extension Member {
  /// Whether the two differ in nothing that a pairing depends on.
  fileprivate func isPairedLike(_ other: Member) -> Bool {
    host == other.host && mesh == other.mesh
      && (standing == .superseded) == (other.standing == .superseded)
  }
}
