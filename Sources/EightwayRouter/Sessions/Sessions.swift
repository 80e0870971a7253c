import EightwayWire

/// The sessions that have anyone in them.
struct Sessions {
  private let bridges: [Bridge]
  private let meshTag: String
  private var all: [SessionID: Session] = [:]
  private var bridged: [Session] = []

  init(bridges: [Bridge], run: UInt64) {
    self.bridges = bridges
    meshTag = (0..<3).map { UInt8(truncatingIfNeeded: run >> (8 * $0)) }.hex
  }

  subscript(id: SessionID) -> Session? { all[id] }

  /// The seats of `id` as they are, whether or not it is open yet.
  func seating(of id: SessionID, policy: ServicePolicy) -> Seating {
    all[id]?.seating ?? Seating(policy: policy, tag: meshTag)
  }

  mutating func open(_ id: SessionID, policy: ServicePolicy) -> Session {
    if let session = all[id] { return session }
    let session = Session(id: id, seating: seating(of: id, policy: policy), bridges: bridges)
    all[id] = session
    if session.isBridged {
      for other in bridged { session.connectIfBridged(to: other) }
      bridged.append(session)
    }
    return session
  }

  mutating func closeIfEmpty(_ session: Session) {
    guard session.members.isEmpty else { return }
    all[session.id] = nil
    guard session.isBridged else { return }
    session.disconnect()
    bridged.removeAll { $0 === session }
  }
}
