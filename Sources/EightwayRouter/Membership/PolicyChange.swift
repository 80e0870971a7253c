import EightwayWire

/// What a reloaded config does to the table.
extension MemberTable {
  /// Returns `wanted`, but with the old seating for each service in which the new would unseat a
  /// member of this relay, and those services.
  func feasible(_ wanted: Policy) -> (policy: Policy, kept: [ServiceType]) {
    var (policy, kept) = (wanted, [ServiceType]())
    for id in sessionIDs {
      guard let old = sessions[id]?.policy, var service = policy.service(id.service),
        !service.seats(as: old), localSeating(of: id, under: service).isOverfull
      else { continue }
      (service.terms.meshSize, service.whenFull) = (old.terms.meshSize, old.whenFull)
      policy.services?[id.service] = service
      kept.append(id.service)
    }
    return (policy, kept)
  }

  /// For a policy that is `feasible`, once the peers that it shuts out have been expelled.
  mutating func setPolicy(_ new: Policy) {
    // No other relay's member stays under new seating: that relay no longer agrees.
    let unshared = members { member in
      guard let old = sessions[member.session]?.policy, !member.isLocal else { return false }
      return new.service(member.session.service)?.seats(as: old) != true
    }
    for member in unshared { remove(member.life, because: .unserved(member.session.service)) }
    if new.bridges == policy.bridges { policy = new } else { changeRules { $0.policy = new } }
    for id in sessionIDs {
      guard let service = new.service(id.service), let old = sessions[id]?.policy else { continue }
      if !service.seats(as: old) {
        let seating = localSeating(of: id, under: service)
        sessions[id]?.seating = seating
      }
      sessions[id]?.policy = service
    }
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
