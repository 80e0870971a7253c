import EightwayWire

/// A life that may moderate, in the sessions of its pass.
struct Moderator: Sendable {
  let record: MemberRecord
  let pass: PassClaims
  /// Without those in which it is banned or muted itself.
  let sessions: [Wildcard]

  init(on slot: Slot, under sanctions: [Sanction]) throws(Failure) {
    try (slot.rights ?? Rights()).checkModerating()
    guard let pass = slot.client.peer.grant.pass else {
      throw Failure(.forbidden, "moderating needs a pass")
    }
    (record, self.pass) = (slot.record, pass)
    sessions = pass.sessions.filter { own in !sanctions.contains { $0.key.sessions.covers(own) } }
    guard !sessions.isEmpty else {
      throw Failure(.forbidden, "this pass is banned or muted in all its sessions")
    }
  }

  var service: ServiceType { pass.service }
  /// For the log.
  var title: String { "\(record.name.text.quoted) (pass \(pass.id))" }

  func covers(_ others: Wildcard) -> Bool { sessions.contains { $0.covers(others) } }

  func allows(_ session: Label) -> Bool {
    !session.isReserved && sessions.contains { $0.matches(session) }
  }
}

/// The way to answer one request, for as long as its connection lasts.
struct ModerationReply {
  private weak var client: PeerConnection?
  private let id: Int

  init(to client: PeerConnection, id: Int) { (self.client, self.id) = (client, id) }

  func send(_ failure: Failure?) {
    if let client, !client.connection.isClosed { client.send(.store(.finished(id: id, failure))) }
  }
}
