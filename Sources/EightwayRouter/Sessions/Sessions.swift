import EightwayWire

/// The sessions that have anyone in them.
struct Sessions {
  private let meshTag: String
  private var rules: [Rule] = []
  private var all: [SessionID: Session] = [:]
  private var bridged: [Session] = []

  init(run: UInt64) {
    meshTag = (0..<3).map { UInt8(truncatingIfNeeded: run >> (8 * $0)) }.hex
  }

  subscript(id: SessionID) -> Session? { all[id] }

  /// In an order that does not vary from run to run.
  var sorted: [Session] {
    all.values.map { ($0.id.description, $0) }.sorted { $0.0 < $1.0 }.map(\.1)
  }

  var counts: (sessions: Int, meshes: Int) {
    let real = all.values.lazy.filter { !$0.isNearby }
    return (real.count, real.reduce(0) { $0 + $1.seating.meshCount })
  }

  /// The seats of `id` as they are, whether or not it is open yet.
  func seating(of id: SessionID, policy: ServicePolicy) -> Seating {
    all[id]?.seating ?? Seating(policy: policy, tag: meshTag, alwaysSpills: id.name.isNearby)
  }

  mutating func open(_ id: SessionID, policy: ServicePolicy) -> Session {
    if let session = all[id] { return session }
    let session = Session(id: id, policy: policy, seating: seating(of: id, policy: policy))
    all[id] = session
    connect(session)
    return session
  }

  mutating func closeIfEmpty(_ session: Session) {
    guard session.members.isEmpty else { return }
    all[session.id] = nil
    guard session.isBridged else { return }
    session.disconnect()
    bridged.removeAll { $0 === session }
  }

  mutating func setRules(_ rules: [Rule]) {
    self.rules = rules
    for session in exchange(&bridged, with: []) { session.disconnect() }
    for session in sorted { connect(session) }
  }

  private mutating func connect(_ session: Session) {
    session.connect(under: rules, to: bridged)
    if session.isBridged { bridged.append(session) }
  }
}
