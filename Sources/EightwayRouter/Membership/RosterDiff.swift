import EightwayWire

/// Who is in whose roster, and so what each peer, and each other relay, is told when a member changes.
extension MemberTable {
  /// Which of the sender's messages get to the recipient.
  func reach(from sender: Life, to recipient: Life) -> Reach {
    guard let sender = members[sender], let recipient = members[recipient] else { return .nothing }
    return reach(from: sender, to: recipient)
  }

  /// The member's roster: everyone that it can hear or be heard by. Two members of other relays are
  /// no concern of this one.
  func pairings(of member: Member) -> [Pairing] {
    pairings(of: member, with: member.session.name.isNearby ? [] : lives(in: [member.session]))
      + bridgedPairings(of: member)
  }

  /// Tells other relays, then rosters, and only then lets messages flow.
  mutating func report(_ member: Member, was old: Member?) {
    if old == nil || old?.host != member.host {
      changes.append(.roster(.hosted(member.life, member.session.service, at: member.host)))
    }
    publish(member, was: old)
    let isNews = member.record != old?.record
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
    for member in stayers.compactMap({ members[$0] }) {
      list(member, to: pairings(of: member, with: movers))
    }
    for member in movers.compactMap({ members[$0] }) {
      let pairings = pairings(of: member, with: stayers)
      list(member, to: pairings)
      routes.append((member.life, pairings))
    }
    for (life, pairings) in routes { route(life, pairings) }
  }

  /// For a `change` to who may hear whom across sessions, among members that are here already.
  mutating func changeRules(_ change: (inout MemberTable) -> Void) {
    let everyone = members { _ in true }
    let before = everyone.map(bridgedPairings(of:))
    change(&self)
    remapBridges()
    var routes: [(Life, [Pairing])] = []
    for (member, before) in zip(everyone, before) {
      let after = bridgedPairings(of: member)
      guard after != before else { continue }
      routes.append((member.life, relist(member, from: before, to: after, isNews: false)))
    }
    // A lane may open only once both of its ends have been introduced.
    for (life, pairings) in routes { route(life, pairings) }
  }

  mutating func remapBridges() {
    let theirs = relays.sorted { $0.key < $1.key }.flatMap { runID, relay in
      (relay.agreement?.bridges ?? []).map { BridgeMap.Rule(runID, $0) }
    }
    bridges = BridgeMap(rules: policy.bridges.map { (nil, $0) } + theirs, sessions: sessionIDs)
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
    let readers = pairings.filter(\.isOtherLocal)
    if !readers.isEmpty { changes.append(.roster(.listed(member.record, to: readers))) }
  }

  private mutating func unlist(_ departure: Departure, from pairings: [Pairing]) {
    let readers = pairings.filter(\.isOtherLocal)
    if !readers.isEmpty { changes.append(.roster(.unlisted(departure, from: readers))) }
  }

  private mutating func route(_ life: Life, _ pairings: [Pairing]) {
    if !pairings.isEmpty { changes.append(.roster(.routed(life, pairings))) }
  }

  private func lives(in ids: [SessionID]) -> [Life] { ids.flatMap { sessions[$0]?.lives ?? [] } }

  private func bridgedPairings(of member: Member) -> [Pairing] {
    pairings(of: member, with: lives(in: bridges.neighbours(of: member.session)))
  }

  private func pairings(of member: Member, with lives: [Life]) -> [Pairing] {
    lives.compactMap { life in
      guard let other = members[life], member.isLocal || other.isLocal else { return nil }
      let pairing = Pairing(
        other: life, isOtherLocal: other.isLocal, outbound: reach(from: member, to: other),
        inbound: reach(from: other, to: member))
      return pairing.outbound == .nothing && pairing.inbound == .nothing ? nil : pairing
    }
  }

  private func reach(from sender: Member, to other: Member) -> Reach {
    guard sender.life.peer != other.life.peer, sender.standing != .superseded,
      other.standing != .superseded
    else { return .nothing }
    guard sender.session != other.session else {
      return sender.session.name.isNearby ? .nothing : .everything
    }
    // A relay knows nothing of a member whose service it does not share.
    guard shares(other.session.service, with: sender.host),
      shares(sender.session.service, with: other.host)
    else { return .nothing }
    return bridges.reach(from: sender, to: other)
  }
}

extension Member {
  /// Whether the two differ in nothing that a pairing depends on.
  fileprivate func isPairedLike(_ other: Member) -> Bool {
    host == other.host && mesh == other.mesh
      && (standing == .superseded) == (other.standing == .superseded)
  }
}
