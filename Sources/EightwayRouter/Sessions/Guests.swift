import EightwayWire

/// The members of other relays, as those relays tell of them.
final class Guests {
  private let context: Context
  private let rosters: Rosters
  private let grace: Grace
  let merges: Merges

  init(context: Context, rosters: Rosters, grace: Grace, merges: Merges) {
    self.merges = merges
    self.context = context
    self.rosters = rosters
    self.grace = grace
  }

  func member(_ life: Life) -> Member? { rosters.members[life] }

  func rulesChanged() { rosters.rulesChanged() }

  /// An agreement changes when either relay reloads its config.
  func apply(_ agreement: Agreement, to remote: RemoteRelay) {
    guard remote.memberCount > 0 else {
      let hadBridges = !remote.bridges.isEmpty
      remote.agreement = agreement
      return hadBridges || !agreement.bridges.isEmpty ? rulesChanged() : ()
    }
    forEach(memberOf: remote) { if !agreement.shares($0.session.id.service) { grace.expire($0) } }
    rosters.changeRules { remote.agreement = agreement }
  }

  func claim(_ claim: Claim, from remote: RemoteRelay) {
    var claim = claim
    merges.reconcile(&claim, from: remote)
    let life = claim.record.life
    if let departure = rosters.departures[life], departure.isFinal {
      // Whoever told this relay did not manage to tell that one.
      return remote.send(.gone(life, departure.reason))
    }
    let home = Member.Home.there(remote, isVouchedFor: true)
    guard let member = member(life) else {
      guard let policy = context.policy.service(claim.record.session.service) else { return }
      _ = rosters.add(claim, home: home, policy: policy)
      return
    }
    let holder = member.host?.runID ?? context.runID
    guard (claim.attachment, remote.runID) >= (member.attachment, holder),
      claim.record.session == member.session.id
    else { return }
    rosters.update(member) { member in
      claim.record.info = member.claim.record.info.merged(with: claim.record.info)
      (member.claim, member.home) = (claim, home)
      grace.stop(for: member)
    }
  }

  /// Any relay may say that a life is over for good, but only its own that it timed out or moved.
  func gone(_ life: Life, because reason: Reason, shortfalls: [Shortfall], says remote: RemoteRelay)
  {
    guard let member = member(life), remote.shares(member.session.id.service) else { return }
    let isFinal = Rosters.Departure(session: member.session.id, reason: reason).isFinal
    guard isFinal || member.host === remote else { return }
    if reason == .moved { return doubt(member, of: remote) }
    // The relay that says so may die before it has told the member's own.
    if member.host !== remote { member.host?.send(.gone(life, reason, shortfalls: shortfalls)) }
    rosters.remove(
      member,
      because: reason == .replaced
        ? .replaced(in: member.session.id) : Failure(reason, "this life has ended"),
      shortfalls: shortfalls)
  }

  /// A feed of an older attachment, or of a member that has gone, is left to run into nothing.
  func openMirror(_ source: Origin.Source, of life: Life, attachment: Int) {
    guard let sender = member(life), sender.host === source.remote, sender.attachment == attachment
    else { return }
    sender.closeOrigin()
    sender.origin = Origin(sender: sender, mirroring: source, context: context)
  }

  /// After that relay has come into reach or gone out of it.
  func review(membersOf remote: RemoteRelay) {
    forEach(memberOf: remote) { member in
      guard remote.isReachable else { return grace.start(for: member, patiently: false) }
      guard case .there(_, isVouchedFor: true) = member.home else { return }
      rosters.update(member, grace.stop)
    }
  }

  /// After the channel has started over: those that it still has will be claimed again.
  func doubt(membersOf remote: RemoteRelay) {
    forEach(memberOf: remote) { member in
      member.closeOrigin()
      doubt(member, of: remote)
    }
  }

  func expire(membersOf remote: RemoteRelay) { forEach(memberOf: remote, grace.expire) }

  private func doubt(_ member: Member, of remote: RemoteRelay) {
    member.home = .there(remote, isVouchedFor: false)
    grace.start(for: member, patiently: true)
  }

  private func forEach(memberOf remote: RemoteRelay, _ body: (Member) -> Void) {
    guard remote.memberCount > 0 else { return }
    rosters.members { $0.host === remote }.forEach(body)
  }
}
