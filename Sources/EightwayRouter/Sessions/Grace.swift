import EightwayWire

/// Times the members whose connection, or whose relay, has gone: first away, then out.
final class Grace {
  /// Told of a relay whose member was given up while it was out of reach.
  var onAbandoned: (RemoteRelay) -> Void = { _ in }

  private let context: Context
  private let rosters: Rosters

  init(context: Context, rosters: Rosters) {
    self.context = context
    self.rosters = rosters
  }

  /// With `patiently`, the member is likely to turn up in a moment, and then nobody sees it away.
  func start(for member: Member, patiently: Bool) {
    guard !member.isLost else { return }
    guard patiently else { return advance(member) }
    if member.graceTimer?.isSet != true { advance(member, in: Limits.heartbeat) }
  }

  /// To be called inside `Rosters.update`.
  func stop(for member: Member) {
    if let timer = member.graceTimer { context.timers.cancel(timer) }
    member.isLost = false
  }

  func expire(_ member: Member) {
    let abandoned = member.host.flatMap { !$0.isReachable && $0.hasOffered ? $0 : nil }
    rosters.remove(member, because: Failure(.timeout, "away for longer than the grace"))
    abandoned.map(onAbandoned)
  }

  private func advance(_ member: Member) {
    guard !member.isLost else { return expire(member) }
    advance(member, in: member.session.policy.terms.grace)
    rosters.update(member) {
      $0.isLost = true
      if $0.host == nil { $0.claim.record.isAway = true }
    }
    if member.host == nil { context.notices.append(.away(member.record)) }
  }

  private func advance(_ member: Member, in delay: Interval) {
    let timer = member.graceTimer ?? Timer { [unowned self, unowned member] in advance(member) }
    member.graceTimer = timer
    context.timers.set(timer, to: context.now + delay)
  }
}
