import EightwayWire

/// Which of the open sessions are joined by bridges, and what each bridge lets through.
/// Advertisers and browsers count as bridged to each other.
struct BridgeMap {
  /// A bridge, with the relay whose members it applies to; nil is this one.
  typealias Rule = (relay: RelayRunID?, bridge: Bridge)

  private struct Entry {
    /// The rules that start at the session, and those that end there.
    var outbound: [Rule] = []
    var inbound: [Rule] = []
    var neighbours: [SessionID] = []

    func adjoins(_ other: SessionID, as id: SessionID) -> Bool {
      if id.name.isReserved {
        return other.service == id.service
          && (id.name.isNearby ? other.name.isNearby : other.name.isPrivate)
      }
      return other == id || outbound.contains { $0.bridge.to.matches(other) }
        || inbound.contains { $0.bridge.from.matches(other) }
    }
  }

  private let rules: [Rule]
  /// Most sessions are not bridged, and are in neither of these.
  private var entries: [SessionID: Entry] = [:]
  private(set) var bridged: [SessionID] = []

  init(rules: [Rule], sessions: [SessionID]) {
    self.rules = rules
    for session in sessions { open(session) }
  }

  mutating func open(_ id: SessionID) {
    var entry = Entry(
      outbound: rules.filter { $0.bridge.from.matches(id) },
      inbound: rules.filter { $0.bridge.to.matches(id) })
    guard id.name.isNearby || !entry.outbound.isEmpty || !entry.inbound.isEmpty else { return }
    entry.neighbours = bridged.filter { entry.adjoins($0, as: id) }
    for other in entry.neighbours { entries[other]?.neighbours.append(id) }
    entries[id] = entry
    bridged.append(id)
  }

  mutating func close(_ id: SessionID) {
    guard let entry = entries.removeValue(forKey: id) else { return }
    for other in entry.neighbours { entries[other]?.neighbours.removeAll { $0 == id } }
    bridged.removeAll { $0 == id }
  }

  func neighbours(of id: SessionID) -> [SessionID] { entries[id]?.neighbours ?? [] }

  /// Whether a member of `other`, which need not be open, could be in a roster of `id`.
  func adjoins(_ id: SessionID, _ other: SessionID) -> Bool {
    (entries[id] ?? Entry()).adjoins(other, as: id)
  }

  /// What `sender` may send to a member of another session. The rules of the sender's relay apply,
  /// and only direct ones, which is why bridges cannot loop.
  func reach(from sender: Member, to other: Member) -> Reach {
    guard let entry = entries[sender.session] else { return .nothing }
    guard !sender.session.name.isNearby else {
      return entry.adjoins(other.session, as: sender.session) ? .everything : .nothing
    }
    return entry.outbound.reduce(.nothing) { reach, rule in
      let bridge = rule.bridge
      let applies =
        rule.relay == sender.host && bridge.from.matches(mesh: sender.mesh)
        && bridge.to.matches(other.session) && bridge.to.matches(mesh: other.mesh)
      return applies ? reach.union(bridge.reach) : reach
    }
  }
}
