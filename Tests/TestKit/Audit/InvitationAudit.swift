import EightwayWire

/// Promise 8 for private sessions, and the outcome of every invitation. Who may share a private
/// session, and who must, follows from what the apps did and not from what they were shown.
final class InvitationAudit {
  private struct Invitation {
    unowned let inviter: SimSeat
    let invitee: NodeID
    let deadline: Instant
    /// "accepted", or a reason. Nil until it has ended for the inviter.
    var outcome: String?
    /// It may reach several advertisers, if two running peers have that ID.
    var isDeclined = false
  }

  private struct Acceptance {
    let invitation: Int
    unowned let seat: SimSeat
    var isOpen = true
  }

  private unowned let audit: Audit
  private var invitations: [Invitation] = []
  private var acceptances: [Acceptance] = []
  private var mayMeet = Groups()
  private var met: [(SimSeat, SimSeat)] = []

  init(_ audit: Audit) { self.audit = audit }

  func made(by inviter: SimSeat, to id: NodeID, timeout: Interval) -> Int {
    invitations.append(
      Invitation(inviter: inviter, invitee: id, deadline: inviter.peer.world.now + timeout))
    return invitations.count - 1
  }

  func declined(_ invitation: SimInvitation) {
    invitations[number(of: invitation)].isDeclined = true
  }

  func accepted(_ invitation: SimInvitation, into seat: SimSeat) -> Int {
    let number = number(of: invitation)
    if invitations[number].invitee != seat.id { audit.fail("an invitation reached an outsider") }
    mayMeet.join(invitations[number].inviter.life, seat.life)
    acceptances.append(Acceptance(invitation: number, seat: seat))
    return acceptances.count - 1
  }

  func ended(_ number: Int, forInviterWith failure: Failure?) {
    let invitation = invitations[number]
    if exchange(&invitations[number].outcome, with: Self.outcome(failure)) != nil {
      audit.fail("an invitation ended twice")
    }
    // The invitee's failure is passed on, and its session may have ended for any reason.
    let isPassedOn = acceptances.contains { $0.invitation == number && !$0.seat.isStaying }
    let browsers = invitation.inviter.peer.seats.filter { $0.session.name == .browsing }
    // A muted peer's reasons are not passed on.
    let mayDecline =
      invitation.isDeclined
      || audit.access.wasAsked(.mute, of: invitation.invitee)
        && acceptances.contains { $0.invitation == number }
    check(failure, of: invitation, at: invitation.inviter, meeting: invitation.invitee) {
      isPassedOn || $0 == browsers.last?.core.ending?.reason || $0 == .unknownPeer
        || $0 == .declined && mayDecline
    }
  }

  func ended(_ number: Int, forInviteeWith failure: Failure?) {
    let (seat, invitation) = (acceptances[number].seat, invitations[acceptances[number].invitation])
    if !exchange(&acceptances[number].isOpen, with: false) {
      audit.fail("an acceptance ended twice")
    }
    check(failure, of: invitation, at: seat, meeting: invitation.inviter.id) { _ in false }
    if failure == nil { met.append((seat, invitation.inviter)) }
  }

  func checkMayMeet(_ first: Life, _ second: Life) {
    if mayMeet.root(first) != mayMeet.root(second) {
      audit.fail("a peer is in a private session that no invitation led it to")
    }
  }

  /// The pairs that an invitation brought together, and that are both still there. One may have
  /// refused the other's certificate since, and then has no reason to find it again after a restart.
  var companions: [(SimSeat, SimSeat)] {
    met.filter { $0.isStaying && $1.isStaying && !$0.peer.world.hasRefusal(between: $0.id, $1.id) }
  }

  func outcome(of number: Int) -> String? { invitations[number].outcome }

  var haveAllEnded: Bool {
    invitations.allSatisfy { $0.outcome != nil || $0.inviter.peer.hasCrashed }
      && acceptances.allSatisfy { !$0.isOpen || $0.seat.peer.hasCrashed }
  }

  private static func outcome(_ failure: Failure?) -> String {
    failure?.reason.description ?? "accepted"
  }

  private func check(
    _ failure: Failure?, of invitation: Invitation, at seat: SimSeat, meeting id: NodeID,
    isExpected: (Reason) -> Bool
  ) {
    audit.count("invitation \(Self.outcome(failure))")
    seat.peer.world.trace(
      "\(seat) ends an invitation by \(invitation.inviter): \(Self.outcome(failure))")
    let hasCause =
      switch failure?.reason {
      case nil: seat.core.roster.contains { $0.record.life.peer == id }
      case let reason? where !seat.isStaying || isExpected(reason): true
      case .timeout?: seat.peer.world.now >= invitation.deadline
      case .full?: audit.isCapped
      case .refused?: seat.peer.world.hasRefusal(between: invitation.inviter.id, invitation.invitee)
      default: seat.peer.refusal != nil
      }
    if !hasCause {
      audit.fail("an invitation ended with \(failure?.message ?? "success"), wrongly")
    }
  }

  private func number(of invitation: SimInvitation) -> Int {
    Int(String(decoding: invitation.context, as: UTF8.self))!
  }
}

/// Lives in disjoint groups.
private struct Groups {
  private var parents: [Life: Life] = [:]

  func root(_ life: Life) -> Life { parents[life].map(root) ?? life }

  mutating func join(_ first: Life, _ second: Life) {
    if root(first) != root(second) { parents[root(second)] = root(first) }
  }
}

extension World {
  fileprivate func hasRefusal(between first: NodeID, _ second: NodeID) -> Bool {
    everyPeer.flatMap(\.seats).contains { seat in
      seat.verdicts.contains { !$0.value && Set([seat.id, $0.key.peer]) == [first, second] }
    }
  }
}
