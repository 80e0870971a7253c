import EightwayWire

/// Puts a new policy in force, disturbing only those whom it shuts out.
struct Reload {
  let context: Context
  let rosters: Rosters
  let connections: Connections
  let federation: Federation

  /// Returns the services that keep their old seating, since the new would unseat someone.
  func apply(_ wanted: Policy) -> [ServiceType] {
    let (old, oldOffer) = (context.policy, context.offer)
    var policy = wanted
    let kept = keepSeating(in: &policy)
    guard policy != old else { return kept }

    shutOut(under: policy)
    if policy.bridges == old.bridges {
      context.policy = policy
    } else {
      rosters.changeRules { context.policy = policy }
    }
    for session in rosters.sessions.sorted {
      policy.service(session.id.service).map { update(session, to: $0) }
    }
    for connection in connections.all {
      guard let service = connection.peer?.service, let terms = policy.service(service)?.terms,
        terms != old.service(service)?.terms
      else { continue }
      connection.send(.terms(terms))
    }
    // Starting over loses nothing, and has both ends agree afresh.
    if context.offer != oldOffer { context.remotes.forEach(federation.reset) }
    return kept
  }

  private func keepSeating(in policy: inout Policy) -> [ServiceType] {
    var kept: [ServiceType] = []
    for session in rosters.sessions.sorted {
      let type = session.id.service
      guard var service = policy.service(type), !service.seats(as: session.policy),
        session.seating.ownClaims(under: service).isOverfull
      else { continue }
      (service.terms.meshSize, service.whenFull) = (
        session.policy.terms.meshSize, session.policy.whenFull
      )
      policy.services?[type] = service
      kept.append(type)
    }
    return kept
  }

  private func shutOut(under policy: Policy) {
    func refusal(of peer: Peer) -> Failure? {
      do { _ = try policy.admit(to: peer.service, with: peer.credential) } catch { return error }
      return nil
    }
    for connection in connections.all {
      if let failure = connection.peer.flatMap(refusal) {
        // Its slots are closed first, so that it tries its other relays before it gives up.
        for slot in connection.slots { slot.close() }
        connections.refuse(connection, failure)
      } else if let link = connection.link, !policy.linkKeys.contains(link.key) {
        connections.close(connection, because: Failure(.shutdown, "its link key was withdrawn"))
      }
    }
    for member in rosters.members(where: { _ in true }) {
      let type = member.session.id.service
      // No other relay's member stays under new seating: that relay no longer agrees.
      let isShared = policy.service(type)?.seats(as: member.session.policy) == true
      let failure = member.peer.map(refusal) ?? (isShared ? nil : .unserved(type))
      if let failure, rosters.members[member.life] === member {
        rosters.remove(member, because: failure)
      }
    }
  }

  private func update(_ session: Session, to policy: ServicePolicy) {
    if !policy.seats(as: session.policy) {
      session.seating = session.seating.ownClaims(under: policy)
    }
    session.policy = policy
  }
}

extension ServicePolicy {
  fileprivate func seats(as other: ServicePolicy) -> Bool {
    terms.meshSize == other.terms.meshSize && whenFull == other.whenFull
  }
}
