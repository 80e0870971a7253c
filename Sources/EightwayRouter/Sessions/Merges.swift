import EightwayWire

/// Makes private sessions one.
///
/// A peer cannot name a private session. It names a life in one, whose random number only that
/// session's members and those whom they invite have. So a relay needs to remember nothing: after
/// a restart, each peer's roster leads back to the others.
final class Merges {
  private let context: Context
  private let rosters: Rosters
  /// Where each session went, for claims that were made before their relay knew.
  private var successors = BoundedMap<SessionID, SessionID>(capacity: 16_384)

  init(context: Context, rosters: Rosters) {
    self.context = context
    self.rosters = rosters
  }

  /// For a life that this relay does not know: the session of one in its roster, or a new one.
  func session(in service: ServiceType, withAnyOf known: [Life]) -> SessionID {
    if let session = known.lazy.compactMap({ self.privateSession(of: $0, in: service) }).first {
      return session.id
    }
    // The lower name survives a merge. The older session is likely to be the larger.
    let stamp = String(context.clock.next(at: context.now) + 1 << 52, radix: 16)
    return SessionID(
      service: service,
      name: Label(valid: "\(Label.unnamed)-\(stamp)-\(String(context.runID, radix: 16))"))
  }

  /// Lives that are not known are passed over: their relay may be out of reach, and the peer asks again.
  func merge(_ member: Member, with lives: [Life]) {
    for life in lives
    where member.session.id.name.isPrivate && rosters.members[member.life] === member {
      let ours = member.session
      guard let theirs = privateSession(of: life, in: ours.id.service), theirs !== ours else {
        continue
      }
      let most =
        ours.policy.whenFull == .refuse ? ours.policy.terms.meshSize : Limits.peersPerSession
      if Set((ours.members + theirs.members).map(\.life.peer)).count > most {
        let failure = Failure(.full, "together the two sessions would have more than \(most) peers")
        member.slot?.send { .unmerged(slot: $0, life: life, failure) }
      } else {
        merge(ours.id, theirs.id)
      }
    }
  }

  /// Other relays are told whenever it is news here.
  func merge(_ first: SessionID, _ second: SessionID) {
    let ids = [current(first), current(second)].sorted { $0.name.description < $1.name.description }
    guard ids[0] != ids[1], ids.allSatisfy(\.name.isPrivate) else { return }
    successors.insert(ids[0], for: ids[1])
    context.broadcast(.merge(first.service, ids[0].name, ids[1].name), about: first.service)
    guard let old = rosters.sessions[ids[1]] else { return }
    rosters.move(allOf: old, to: rosters.sessions.open(ids[0], policy: old.policy))
  }

  /// Brings a claim from another relay up to date, and that relay too.
  func reconcile(_ claim: inout Claim, from remote: RemoteRelay) {
    let named = claim.record.session
    guard named.name.isPrivate else { return }
    if let known = privateSession(of: claim.record.life, in: named.service) {
      merge(known.id, named)
    }
    claim.record.session = current(named)
    if claim.record.session != named {
      remote.send(.merge(named.service, claim.record.session.name, named.name))
    }
  }

  private func privateSession(of life: Life, in service: ServiceType) -> Session? {
    rosters.members[life].flatMap {
      $0.session.id.service == service && $0.session.id.name.isPrivate ? $0.session : nil
    }
  }

  /// Each step leads to a lower name, so this ends.
  private func current(_ id: SessionID) -> SessionID {
    var id = id
    while let next = successors[id] { id = next }
    return id
  }
}
