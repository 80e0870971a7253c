import EightwayWire

/// Members that are away keep their places for the grace, unless a session or the relay is full.
/// Then they make way for newcomers, once they have been away for the patience.
extension MemberTable {
  /// Seats only, so without advertisers and browsers.
  var absentCount: Int { absent.values.reduce(0) { $0 + $1.count } }

  mutating func noteAbsence(of member: Member, isAbsent: Bool) {
    guard isAbsent || !absent.isEmpty, !member.session.name.isNearby else { return }
    let (life, service) = (member.life, member.session.service)
    guard isAbsent != (absent[service]?[life] != nil) else { return }
    if isAbsent {
      absent[service, default: BoundedMap(capacity: .max)].insert((), for: life)
    } else {
      absent[service]?.remove(life)
      if absent[service]?.count == 0 { absent[service] = nil }
    }
  }

  /// Frees a seat of this relay, in `service` or else the one that has the most absent. Returns
  /// whether it could.
  mutating func makeRoomInRelay(in service: ServiceType? = nil) -> Bool {
    let most = absent.lazy.filter { $0.key == service ?? $0.key }.max {
      ($0.value.count, $0.key.description) < ($1.value.count, $1.key.description)
    }
    guard let life = most?.value.oldest?.key, let member = members[life], mayMakeWay(member) else {
      return false
    }
    makeWay(member, in: "the relay")
    return true
  }

  /// Returns whether the session has room for one more, besides `twins`.
  mutating func makeRoom(in session: SessionID, besides twins: [Member]) -> Bool {
    let count = (sessions[session]?.occupants.count ?? 0) - twins.count
    guard count >= Limits.peersPerSession else { return true }
    let away = members(in: session).filter { mayMakeWay($0) && !twins.contains($0) }
    // Only their own relay can end those of another, so they are merely not counted.
    guard count - away.count(where: { !$0.isLocal }) >= Limits.peersPerSession else { return true }
    guard let longest = away.filter(\.isLocal).min(by: { $0.lastPresent < $1.lastPresent }) else {
      return false
    }
    makeWay(longest, in: session.description)
    return true
  }

  /// Nobody can find an advertiser or a browser that is away, so it loses nothing.
  private func mayMakeWay(_ member: Member) -> Bool {
    guard member.isAway, let patience = sessions[member.session]?.policy.patience else {
      return false
    }
    return member.session.name.isNearby || member.lastPresent + patience <= now
  }

  private mutating func makeWay(_ member: Member, in place: String) {
    remove(member.life, because: Failure(.timeout, "away while \(place) was full"))
  }
}
