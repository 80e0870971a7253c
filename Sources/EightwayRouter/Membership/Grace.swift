import EightwayWire

/// The course of a member whose connection, or whose relay, has gone: reconnecting, away, removed.
extension MemberTable {
  mutating func lose(_ life: Life, isReconnecting: Bool) {
    guard let member = members[life] else { return }
    switch member.presence {
    case .present where isReconnecting:
      let presence = reconnecting
      edit(life) { $0.presence = presence }
    case .present, .reconnecting:
      if !isReconnecting { startGrace(of: member) }
    case .away:
      break
    }
  }

  mutating func advanceGrace(of life: Life) {
    guard let member = members[life] else { return }
    if member.isInGrace { expire(member) } else { startGrace(of: member) }
  }

  mutating func expire(_ member: Member) {
    remove(member.life, because: Failure(.timeout, "away for longer than the grace"))
    if let host = member.host, relays[host]?.isReachable == false {
      changes.append(.federation(.abandoned(host)))
    }
  }

  var reconnecting: Member.Presence { .reconnecting(until: now + Limits.heartbeat) }

  private mutating func startGrace(of member: Member) {
    var member = member
    member.presence = .away(until: now + grace(in: member.session))
    if member.isLocal {
      member.claim.record.isAway = true
      changes.append(.notice(.away(member.record)))
    }
    update(member)
  }

  func grace(in session: SessionID) -> Interval {
    sessions[session]?.policy.terms.grace ?? Terms().grace
  }
}
