import EightwayWire

/// What a reloaded config does to the table.
extension MemberTable {
  /// Returns `wanted`, but with the old seating for each service in which the new would unseat a
  /// member of this relay, and those services.
  func feasible(_ wanted: Policy) -> (policy: Policy, kept: [ServiceType]) {
    var (policy, kept) = (wanted, [ServiceType]())
    for id in sessionIDs(changedBy: wanted) {
      guard let old = sessions[id]?.policy, var service = policy.service(id.service),
        !service.seats(as: old), localSeating(of: id, under: service).isOverfull
      else { continue }
      (service.terms.meshSize, service.whenFull) = (old.terms.meshSize, old.whenFull)
      policy.services?[id.service] = service
      kept.append(id.service)
    }
    return (policy, kept.sorted { $0.description < $1.description })
  }

  /// For a policy that is `feasible`. The peers that it shuts out are expelled by other inputs.
  mutating func setPolicy(_ new: Policy) {
    let changed = sessionIDs(changedBy: new)
    // No other relay's member stays under new seating: that relay no longer agrees.
    let reseated = Set(
      changed.filter { id in
        sessions[id].flatMap { new.service(id.service)?.seats(as: $0.policy) } != true
      })
    let unshared = reseated.isEmpty ? [] : members { !$0.isLocal && reseated.contains($0.session) }
    for member in unshared { remove(member.life, because: .unserved(member.session.service)) }
    if new.bridges != policy.bridges { setBridges(new.bridges, of: nil) }
    policy = new
    for id in changed {
      guard let service = new.service(id.service) else { continue }
      if reseated.contains(id) {
        let seating = localSeating(of: id, under: service)
        sessions[id]?.seating = seating
      }
      sessions[id]?.policy = service
    }
  }

  /// In no particular order.
  private func sessionIDs(changedBy new: Policy) -> [SessionID] {
    guard new.services != policy.services else { return [] }
    return sessions.compactMap { new.service($0.key.service) == $0.value.policy ? nil : $0.key }
  }

  private func localSeating(of id: SessionID, under service: ServicePolicy) -> Seating {
    var seating = Seating(of: id, policy: service, relay: runID)
    for member in members(in: id) where member.isLocal { seating.add(member) }
    return seating
  }
}

extension ServicePolicy {
  fileprivate func seats(as other: ServicePolicy) -> Bool {
    terms.meshSize == other.terms.meshSize && whenFull == other.whenFull
  }
}
