import EightwayWire

/// Every relay's link state, and the shortest paths that follow from them.
struct Routes {
  /// How long the state of a relay that cannot be reached is kept.
  static let memory = Interval.seconds(60)

  private(set) var own: LinkState
  private var others: [RelayRunID: (state: LinkState, lastUseful: Instant)] = [:]
  /// The neighbour to go through, for each relay that can be reached.
  private(set) var nextHop: [RelayRunID: RelayRunID] = [:]
  /// Those relays, nearest first.
  private(set) var reachable: [LinkState] = []
  private(set) var isStale = false

  init(own: LinkState) { self.own = own }

  mutating func setNeighbours(_ runIDs: Set<RelayRunID>) {
    guard runIDs.sorted() != own.neighbours else { return }
    own.neighbours = runIDs.sorted()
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
    guard state.runID != own.runID, state.serial > others[state.runID]?.state.serial ?? -1 else {
      return
    }
    if others[state.runID] == nil, others.count >= Limits.relays {
      let spare = others.filter { nextHop[$0.key] == nil }
      guard
        let oldest = spare.min(by: { ($0.value.lastUseful, $0.key) < ($1.value.lastUseful, $1.key) }
        )
      else { return }
      others[oldest.key] = nil
    }
    others[state.runID] = (state, now)
    isStale = true
  }

  /// A link counts only if both ends report it, so a dead relay's last word keeps nothing alive.
  mutating func recompute(now: Instant) {
    isStale = false
    for runID in nextHop.keys { others[runID]?.lastUseful = now }
    nextHop = [:]
    var found = [own]
    var index = 0
    while index < found.count {
      let here = found[index]
      index += 1
      for runID in here.neighbours where nextHop[runID] == nil {
        guard let state = others[runID]?.state, state.neighbours.contains(here.runID) else {
          continue
        }
        nextHop[runID] = nextHop[here.runID] ?? runID
        found.append(state)
      }
    }
    reachable = Array(found.dropFirst())
    others = others.filter { nextHop[$0.key] != nil || now < $0.value.lastUseful + Self.memory }
  }
}
