import EightwayWire

/// Every relay's link state, and the shortest paths that follow from them.
struct Routes {
  /// How long the state of a relay that cannot be reached is kept.
  static let memory = Interval.seconds(60)

  private(set) var own: LinkState
  private var others: [Node: (state: LinkState, lastUseful: Instant)] = [:]
  /// The neighbour to go through, for each relay that can be reached.
  private(set) var nextHop: [Node: Node] = [:]
  /// Those relays, nearest first.
  private(set) var reachable: [LinkState] = []
  private(set) var isStale = false

  init(own: LinkState) { self.own = own }

  mutating func setNeighbours(_ nodes: Set<Node>) {
    guard nodes.sorted() != own.neighbours else { return }
    own.neighbours = nodes.sorted()
    own.serial += 1
    isStale = true
  }

  mutating func setID(_ id: NodeID) {
    guard id != own.id else { return }
    own.id = id
    own.serial += 1
    isStale = true
  }

  mutating func learn(_ state: LinkState, now: Instant) {
    guard state.node != own.node, state.serial > others[state.node]?.state.serial ?? -1 else {
      return
    }
    if others[state.node] == nil, others.count >= Limits.nodes {
      let spare = others.filter { nextHop[$0.key] == nil }
      guard
        let oldest = spare.min(by: { ($0.value.lastUseful, $0.key) < ($1.value.lastUseful, $1.key) }
        )
      else { return }
      others[oldest.key] = nil
    }
    others[state.node] = (state, now)
    isStale = true
  }

  /// A link counts only if both ends report it, so a dead relay's last word keeps nothing alive.
  mutating func recompute(now: Instant) {
    isStale = false
    for node in nextHop.keys { others[node]?.lastUseful = now }
    nextHop = [:]
    var found = [own]
    var index = 0
    while index < found.count {
      let here = found[index]
      index += 1
      for node in here.neighbours where nextHop[node] == nil {
        guard let state = others[node]?.state, state.neighbours.contains(here.node) else {
          continue
        }
        nextHop[node] = nextHop[here.node] ?? node
        found.append(state)
      }
    }
    reachable = Array(found.dropFirst())
    others = others.filter { nextHop[$0.key] != nil || now < $0.value.lastUseful + Self.memory }
  }
}
