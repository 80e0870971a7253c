import EightwayWire

/// A conversation: its members, their seats, and the sessions bridged to or from it.
final class Session {
  let id: SessionID
  var seating: Seating
  var members: [Member] = []
  private(set) var neighbours: [Session] = []
  /// The rules that start here.
  private let bridges: [Bridge]
  /// The rules that end here.
  private let inbound: [Bridge]

  init(id: SessionID, seating: Seating, bridges: [Bridge]) {
    self.id = id
    self.seating = seating
    self.bridges = bridges.filter { $0.from.matches(id) }
    inbound = bridges.filter { $0.to.matches(id) }
  }

  /// Most sessions are not, and never look at another.
  var isBridged: Bool { !bridges.isEmpty || !inbound.isEmpty }

  /// Whether `other` is this session, or a rule joins the two in either direction.
  func adjoins(_ other: SessionID) -> Bool {
    other == id || bridges.contains { $0.to.matches(other) }
      || inbound.contains { $0.from.matches(other) }
  }

  func connectIfBridged(to other: Session) {
    guard adjoins(other.id) else { return }
    neighbours.append(other)
    other.neighbours.append(self)
  }

  func disconnect() {
    for other in neighbours { other.neighbours.removeAll { $0 === self } }
    neighbours = []
  }

  /// What a peer seated in `mesh` of this session may send to one in `theirMesh` of another.
  /// Only direct rules count, which is why bridges cannot loop.
  func reach(from mesh: Label, to other: SessionID, _ theirMesh: Label) -> Reach {
    bridges.reduce(.nothing) { reach, rule in
      rule.from.matches(mesh: mesh) && rule.to.matches(other) && rule.to.matches(mesh: theirMesh)
        ? reach.union(rule.reach) : reach
    }
  }
}
