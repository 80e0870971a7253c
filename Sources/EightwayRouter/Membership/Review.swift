import EightwayWire

/// Inputs that concern many members: a change of bridges, or of a relay's reach or channel. Such an
/// input only notes the new facts, and each member is brought up to date by an input of its own.
extension MemberTable {
  mutating func queueReviews(of lives: [Life]) {
    for life in lives { reviews.append(life) }
    // A link that flaps must not make the line longer each time.
    guard reviews.count > 2 * members.count else { return }
    var seen: Set<Life> = []
    reviews.removeAll { !seen.insert($0).inserted }
  }

  mutating func setBridges(_ new: [Bridge], of relay: RelayRunID?) {
    let senders = bridges.set(new, of: relay).flatMap { sessions[$0]?.occupants ?? [] }.filter {
      relay == nil ? $0.isLocal : members[$0.life]?.host == relay
    }
    .map(\.life)
    outdated.formUnion(senders)
    queueReviews(of: senders)
    if outdated.isEmpty { bridges.dropRetiredRules() }
  }

  mutating func reviewNext() {
    guard let life = reviews.dequeue() else { return }
    updateBridges(of: life)
    guard let member = members[life], let host = member.host, let relay = relays[host] else {
      return
    }
    let confirmed = Member.Home.remote(host, channel: relay.channel)
    if case .remote = member.home, member.home != confirmed { markUnconfirmed(life, at: host) }
    if !relay.isReachable {
      lose(life, isReconnecting: false)
    } else if member.home == confirmed {
      edit(life) { $0.presence = .present }
    }
  }

  /// Moves a sender to the present edition of the bridges.
  mutating func updateBridges(of life: Life) {
    guard !outdated.isEmpty, outdated.remove(life) != nil else { return }
    if let member = members[life] {
      let before = bridgedPairings(of: member)
      members[life]?.edition = bridges.edition
      reportBridges(of: life, were: before)
    }
    if outdated.isEmpty { bridges.dropRetiredRules() }
  }
}
