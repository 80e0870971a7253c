import EightwayWire

/// Every relay's link state, and the cheapest paths that follow from them.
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

  func neighbourCount(of runID: RelayRunID) -> Int { others[runID]?.state.neighbours.count ?? 0 }

  mutating func setLinks(_ costs: [RelayRunID: Int]) {
    let links = costs.sorted { $0.key < $1.key }
    guard links.map(\.key) != own.neighbours || links.map(\.value) != own.costs else { return }
    (own.neighbours, own.costs) = (links.map(\.key), links.map(\.value))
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
    let costless = reachable.filter { $0.costs == nil }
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
    // Packets would go in circles unless all relays choose alike, and one without costs counts hops.
    if reachable.allSatisfy({ $0.costs != nil }) { findCheapestPaths() }
    // It may have passed on this relay's state without its costs.
    if costless.contains(where: { nextHop[$0.runID] == nil }) { own.serial += 1 }
    others = others.filter { nextHop[$0.key] != nil || now < $0.value.lastUseful + Self.memory }
  }

  /// Dijkstra's algorithm. A link costs what the dearer of its ends says.
  private mutating func findCheapestPaths() {
    var frontier: [RelayRunID: Int] = [own.runID: 0]
    var settled: Set<RelayRunID> = []
    while let (runID, distance) = frontier.min(by: { ($0.value, $0.key) < ($1.value, $1.key) }) {
      frontier[runID] = nil
      settled.insert(runID)
      let here = others[runID]?.state ?? own
      for (next, cost) in zip(here.neighbours, here.costs ?? []) where !settled.contains(next) {
        guard let back = others[next]?.state.cost(to: runID),
          case let total = distance + max(cost, back), total < frontier[next] ?? .max
        else { continue }
        (frontier[next], nextHop[next]) = (total, nextHop[runID] ?? next)
      }
    }
  }
}
