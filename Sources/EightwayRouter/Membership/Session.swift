import EightwayWire

/// A conversation: its members on every relay, and their seats.
struct Session {
  var policy: ServicePolicy
  var seating: Seating
  /// In the order that they came, which is the order of a roster.
  private(set) var lives: [Life] = []
  private var livesByID: [NodeID: [Life]] = [:]

  init(_ id: SessionID, policy: ServicePolicy, relay: RelayRunID) {
    self.policy = policy
    seating = Seating(of: id, policy: policy, relay: relay)
  }

  /// More than one only while relays have yet to settle which is the latest.
  func lives(of id: NodeID) -> [Life] { livesByID[id] ?? [] }

  mutating func add(_ life: Life) {
    lives.append(life)
    livesByID[life.peer, default: []].append(life)
  }

  mutating func remove(_ life: Life) {
    lives.removeAll { $0 == life }
    livesByID[life.peer]?.removeAll { $0 == life }
    if livesByID[life.peer]?.isEmpty == true { livesByID[life.peer] = nil }
  }
}
