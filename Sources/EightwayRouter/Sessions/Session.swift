import EightwayWire

/// A bridge, with the relay whose members it applies to; nil is this one.
typealias Rule = (relay: RelayRunID?, bridge: Bridge)

/// A conversation: its members on every relay, their seats, and the sessions bridged to or from it.
final class Session {
  let id: SessionID
  /// Whether it holds advertisers or browsers, who take no seat that anyone sees.
  let isNearby: Bool
  var policy: ServicePolicy
  var seating: Seating
  var members: [Member] = []
  private(set) var neighbours: [Session] = []
  /// The rules that start here, and those that end here.
  private var outbound: [Rule] = []
  private var inbound: [Rule] = []

  init(id: SessionID, policy: ServicePolicy, seating: Seating) {
    self.id = id
    isNearby = id.name.isNearby
    self.policy = policy
    self.seating = seating
  }

  /// Most sessions are not, and never look at another.
  var isBridged: Bool { isNearby || !outbound.isEmpty || !inbound.isEmpty }

  /// Whether `other` is this session, or a rule joins the two in either direction.
  func adjoins(_ other: SessionID) -> Bool {
    if id.name.isReserved {
      return other.service == id.service && (isNearby ? other.name.isNearby : other.name.isPrivate)
    }
    return other == id || outbound.contains { $0.bridge.to.matches(other) }
      || inbound.contains { $0.bridge.from.matches(other) }
  }

  /// Takes the rules that concern it, and finds its neighbours among `others`.
  func connect(under rules: [Rule], to others: [Session]) {
    outbound = rules.filter { $0.bridge.from.matches(id) }
    inbound = rules.filter { $0.bridge.to.matches(id) }
    guard isBridged else { return }
    neighbours = others.filter { adjoins($0.id) }
    for other in neighbours { other.neighbours.append(self) }
  }

  func disconnect() {
    for other in neighbours { other.neighbours.removeAll { $0 === self } }
    neighbours = []
  }

  /// What one of its members may send to a member of another session. The rules of the sender's
  /// relay apply, and only direct ones, which is why bridges cannot loop.
  func reach(from sender: Member, to other: Member) -> Reach {
    guard !isNearby else { return adjoins(other.session.id) ? .everything : .nothing }
    return outbound.reduce(.nothing) { reach, rule in
      let bridge = rule.bridge
      let applies =
        rule.relay == sender.host?.runID && bridge.from.matches(mesh: sender.mesh)
        && bridge.to.matches(other.session.id) && bridge.to.matches(mesh: other.mesh)
      return applies ? reach.union(bridge.reach) : reach
    }
  }
}
