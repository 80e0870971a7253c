import EightwayWire

/// Who is in whose roster, and which messages pass between them.
extension MemberTable {
  /// Which of the sender's messages are to be passed to the recipient now.
  func reach(from sender: Life, to recipient: Life) -> Reach {
    guard let sender = members[sender], let other = members[recipient],
      Self.canPair(Session.Occupant(sender), Session.Occupant(other)),
      !isHeldBack(sender.life, from: other.life)
    else { return .nothing }
    guard sender.session != other.session else {
      return sender.session.name.isNearby ? .nothing : .everything
    }
    guard !sender.session.name.isNearby else {
      return bridges.adjoins(sender.session, other.session) ? .everything : .nothing
    }
    return reach(
      from: sender, to: other, by: bridges.rules(from: sender.session, to: other.session))
  }

  /// The member's roster: everyone that it can hear or be heard by. Two members of other relays are
  /// no concern of this one.
  func pairings(of member: Member) -> [Pairing] {
    var id = member.session
    if id.name.isNearby {
      id = SessionID(service: id.service, name: id.name == .browsing ? .advertising : .browsing)
    }
    let (own, bridged) = (
      pairings(of: member, among: sessions[id]?.occupants ?? []), bridgedPairings(of: member)
    )
    return bridged.isEmpty ? own : own + bridged
  }

  /// With those that hear all that it sends, and the other way round.
  func pairings(of member: Member, among occupants: [Session.Occupant]) -> [Pairing] {
    var pairings: [Pairing] = []
    pairings.reserveCapacity(occupants.count)
    let own = Session.Occupant(member)
    for other in occupants where Self.canPair(own, other) {
      pairings.append(
        Pairing(
          other: other.life, isOtherLocal: other.isLocal, outbound: .everything,
          inbound: .everything))
    }
    return pairings
  }

  func bridgedPairings(of member: Member) -> [Pairing] {
    var pairings: [Pairing] = []
    let own = Session.Occupant(member)
    for id in bridges.neighbours(of: member.session) {
      let outbound = bridges.rules(from: member.session, to: id)
      let inbound = bridges.rules(from: id, to: member.session)
      for occupant in sessions[id]?.occupants ?? [] where Self.canPair(own, occupant) {
        guard let other = members[occupant.life] else { continue }
        let pairing = Pairing(
          other: other.life, isOtherLocal: other.isLocal,
          outbound: reach(from: member, to: other, by: outbound),
          inbound: reach(from: other, to: member, by: inbound))
        if !pairing.isEmpty { pairings.append(pairing) }
      }
    }
    return pairings
  }

  /// The same, but for what has to wait until its sender has been reviewed.
  func routable(_ pairings: [Pairing], of life: Life) -> [Pairing] {
    guard !outdated.isEmpty else { return pairings }
    return pairings.map { pairing in
      var pairing = pairing
      if isHeldBack(life, from: pairing.other) { pairing.outbound = .nothing }
      if isHeldBack(pairing.other, from: life) { pairing.inbound = .nothing }
      return pairing
    }
  }

  /// Other relays have been given the new bridges, and would drop in silence what only the old allow.
  private func isHeldBack(_ sender: Life, from recipient: Life) -> Bool {
    guard !outdated.isEmpty, outdated.contains(sender), let sender = members[sender],
      let other = members[recipient]
    else { return false }
    return sender.isLocal && !other.isLocal && sender.session != other.session
  }

  private static func canPair(_ one: Session.Occupant, _ other: Session.Occupant) -> Bool {
    (one.isLocal || other.isLocal) && !one.isSuperseded && !other.isSuperseded
      && one.life.peer != other.life.peer
  }

  /// The rules of the sender's relay apply. A relay knows nothing of a member whose service it does
  /// not share.
  private func reach(from sender: Member, to other: Member, by rules: [BridgeMap.Rule]) -> Reach {
    guard !rules.isEmpty, shares(other.session.service, with: sender.host),
      shares(sender.session.service, with: other.host)
    else { return .nothing }
    return rules.reduce(into: .nothing) {
      if $1.applies(from: sender, to: other) { $0.formUnion($1.bridge.reach) }
    }
  }
}
