import EightwayPeerCore
import EightwayWire

/// Promise 12: nobody hears or says what its pass forbids, and nobody is refused what it allows.
/// It reads passes and roles by its own rules.
package final class AccessAudit {
  /// What moderators have asked to be done to one peer, and what of that their boxes have confirmed.
  struct Acts {
    var asked: Set<ModerationRequest.Action> = []
    var confirmed: [(action: ModerationRequest.Action, by: PassClaims)] = []
  }

  /// By name. In a run with none it checks nothing.
  var roles: [String: Role] = [:]
  /// Those whom moderators may mute, so that nobody is sure to be owed their messages.
  package var unruly: Set<NodeID> = []
  private(set) var acts: [NodeID: Acts] = [:]

  private unowned let audit: Audit
  private var passes: [NodeID: PassClaims] = [:]

  init(_ audit: Audit) { self.audit = audit }

  struct Role {
    /// Nil for all.
    var topics: [String]?
    var files = true
    var meetsPrivately = true
    var moderates = false
  }

  func meet(_ peer: SimPeer) { passes[peer.id] = peer.pass }

  func role(of id: NodeID) -> Role { passes[id].flatMap { roles[$0.role.description] } ?? Role() }

  /// Its patterns have a star only at the end.
  static func lists(_ pass: PassClaims, _ session: String) -> Bool {
    pass.sessions.map(\.description).contains {
      $0 == session || $0.last == "*" && session.hasPrefix($0.dropLast())
    }
  }

  func maySit(_ id: NodeID, in session: Label) -> Bool {
    guard let pass = passes[id] else { return true }
    return session.isReserved ? role(of: id).meetsPrivately : Self.lists(pass, session.description)
  }

  func maySay(_ peer: SimPeer, on topic: Topic) -> Bool {
    role(of: peer.id).topics?.contains(topic.text) ?? true
  }

  func mayBeMuted(_ peer: SimPeer) -> Bool { unruly.contains(peer.id) }

  // MARK: What apps do and see

  func check(_ failure: Failure?, ofSendBy peer: SimPeer, on topic: Topic) {
    guard !roles.isEmpty, !peer.ignoresRights else { return }
    if failure?.reason == .forbidden { audit.count("forbidden at once") }
    if failure?.reason == .forbidden, maySay(peer, on: topic), !wasAsked(.mute, of: peer.id) {
      audit.fail("a message that the pass allows was forbidden")
    }
    if failure == nil, !maySay(peer, on: topic) {
      audit.fail("a forbidden send did not fail at once")
    }
  }

  func checkTransfer(from life: Life, isStream: Bool) {
    let role = role(of: life.peer)
    if !role.files || isStream && role.topics?.contains("") == false {
      audit.fail("a forbidden transfer was offered")
    }
  }

  func willSee(_ event: Event, at seat: SimSeat) {
    guard !roles.isEmpty else { return }
    if !maySit(seat.id, in: seat.session.name) {
      audit.fail("\(seat) hears a session that its pass forbids")
    }
    switch event {
    case .joined(let member), .changed(let member):
      let (record, pass) = (member.record, passes[member.record.life.peer])
      if !maySit(record.life.peer, in: record.session.name) {
        audit.fail("a peer is seen where its pass forbids")
      }
      if let name = pass?.name, record.name != name {
        audit.fail("a peer has a name that is not on its pass")
      }
      guard seat.peer.isSwift,
        record.fields.role != pass?.role || (record.fields.pass != nil) != (pass?.name != nil)
      else { return }
      audit.fail("a peer is shown with the wrong role, or wrongly as verified")
    case .message(let member, let topic, _, _):
      if role(of: member.record.life.peer).topics?.contains(topic.text) == false {
        audit.fail("a forbidden topic was heard")
      }
    case .left(let member, let reason) where reason == .kicked || reason == .banned:
      if !wasAsked(reason == .kicked ? .kick : .ban, of: member.record.life.peer) {
        audit.fail("a peer was \(reason), though no moderator asked for that")
      }
    default: break
    }
  }

  // MARK: Moderation

  func asked(_ action: ModerationRequest.Action, of id: NodeID, by moderator: SimPeer) {
    if role(of: moderator.id).moderates { acts[id, default: Acts()].asked.insert(action) }
  }

  func answered(
    _ action: ModerationRequest.Action, of id: NodeID, by moderator: SimPeer, _ failure: Failure?
  ) {
    audit.count("\(action) \(failure?.reason.description ?? "done")")
    guard failure == nil, !roles.isEmpty else { return }
    guard role(of: moderator.id).moderates, let pass = moderator.pass else {
      return audit.fail("a peer that may not moderate did")
    }
    // Its act does not reach the sessions in which it is banned or muted itself.
    guard !wasAsked(.ban, of: moderator.id), !wasAsked(.mute, of: moderator.id) else { return }
    acts[id, default: Acts()].confirmed.append((action, pass))
  }

  func wasAsked(_ action: ModerationRequest.Action, of id: NodeID) -> Bool {
    acts[id]?.asked.contains(action) == true
  }

  /// Whether that ban or mute must hold there by now, or cannot. Nil if the order of acts decides.
  func holds(_ action: ModerationRequest.Action, on id: NodeID, in session: String) -> Bool? {
    guard wasAsked(action, of: id) else { return false }
    let isSure =
      acts[id]?.confirmed.contains { $0.action == action && Self.lists($0.by, session) } == true
    return isSure && !wasAsked(action == .ban ? .unban : .unmute, of: id) ? true : nil
  }
}
