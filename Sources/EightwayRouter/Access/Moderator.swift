import EightwayWire

/// A life that may moderate, in the sessions of its pass.
struct Moderator: Sendable {
  let record: MemberRecord
  let pass: PassClaims

  init(on slot: Slot) throws(Failure) {
    try (slot.rights ?? Rights()).checkModerating()
    guard let pass = slot.client.peer.grant.pass else {
      throw Failure(.forbidden, "moderating needs a pass")
    }
    (record, self.pass) = (slot.record, pass)
  }

  var service: ServiceType { pass.service }
  /// For the log.
  var title: String { "\(record.name.text.quoted) (pass \(pass.id))" }

  func covers(_ sessions: Wildcard) -> Bool { pass.sessions.contains { $0.covers(sessions) } }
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
