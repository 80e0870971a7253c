import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// Runs a scenario, and then checks that no promise was broken on the way.
func scenario(
  _ policy: Policy = Policy(), flow: FlowLimits = FlowLimits(),
  sourceLocation: SourceLocation = #_sourceLocation, _ story: (World) throws -> Void
) rethrows {
  let world = World(policy: policy, flow: flow)
  world.audit.messages.bridging = { _, _, _ in policy.bridges.isEmpty ? .no : .yes }
  world.audit.isCapped = policy.services?.values.contains { $0.whenFull == .refuse } ?? false
  world.audit.expect(policy.kept.values.first)
  try story(world)
  #expect(world.audit.failures == [], sourceLocation: sourceLocation)
}

extension Policy {
  /// Serves only `chat`.
  static func chat(_ change: (inout ServicePolicy) -> Void) -> Policy {
    var (policy, service) = (Policy(), ServicePolicy())
    change(&service)
    policy.services = [try! ServiceType("chat"): service]
    return policy
  }

  static func bridging(_ rules: (from: String, to: String, topics: [String]?)...) -> Policy {
    var policy = Policy()
    policy.bridges = rules.map { rule in
      try! Bridge(
        from: .init(rule.from), to: .init(rule.to),
        reach: rule.topics.map { .topics(TopicList($0.map { try! Topic($0) })) } ?? .everything)
    }
    return policy
  }
}

extension FlowLimits {
  /// A window that ten messages of a kilobyte fill.
  static var small: FlowLimits {
    var flow = FlowLimits()
    (flow.window, flow.batch, flow.congestion) = (12_000, 1100, 2000)
    (flow.acknowledgedAhead, flow.unread) = (2000, 6000)
    (flow.memberCost, flow.handshakeCost) = (0, 0)
    return flow
  }
}

extension World {
  func restartRelay(after outage: Interval = .seconds(2)) {
    killRelay()
    run(for: outage)
    startRelay()
  }

  /// Has the relay read only the start of what `peer` has to send.
  func carrySomeUp(from peer: SimPeer, count: Int) {
    peer.endTurn()
    if let wire = peer.wire { carryUp(wire, atMost: count) }
  }

  /// How many sit in each mesh, by the relay's own count, most first.
  var meshSizes: [Int] {
    Dictionary(grouping: router?.members ?? [], by: \.mesh).values.map(\.count).sorted(by: >)
  }

  /// Sends as an app does, each message once the last has been accepted.
  func send(_ numbers: Range<Int>, from seat: SimSeat, padding: Int = 1000) {
    for number in numbers {
      seat.send("\(number)", padding: padding)
      run(for: .seconds(60)) { seat.waitingSends == 0 }
    }
  }
}

func texts(_ numbers: Range<Int>) -> [String] { numbers.map(String.init) }

func advert(for id: NodeID, version: Int? = nil, _ info: [String: String]) -> PeerAdvert {
  PeerAdvert(
    id: id, service: try! ServiceType("chat"), name: "n", version: version,
    info: try! PeerInfo(info))
}

extension Policy {
  var linked: Policy {
    var policy = self
    policy.linkKeys = [key(9)]
    return policy
  }
}

func key(_ digit: Int) -> SharedKey {
  try! SharedKey(parsing: "ewk1-" + String(repeating: "\(digit)", count: 64))
}

typealias Wiring = [(from: Int, to: Int)]

func chain(of count: Int) -> Wiring { (1..<count).map { ($0 - 1, $0) } }
func ring(of count: Int) -> Wiring { chain(of: count) + [(count - 1, 0)] }

/// Like `scenario`, with relays linked as `wiring` says. Those past the last policy have that one.
func network(
  _ wiring: Wiring, _ policies: [Policy] = [Policy()], flow: FlowLimits = FlowLimits(),
  sourceLocation: SourceLocation = #_sourceLocation, _ story: (World) throws -> Void
) rethrows {
  try scenario(policies[0].linked, flow: flow, sourceLocation: sourceLocation) { world in
    if policies.contains(where: { !$0.bridges.isEmpty }) {
      world.audit.messages.bridging = { _, _, _ in .yes }
    }
    for number in 1...wiring.map(max).max()! {
      world.addRelay(policies[min(number, policies.count - 1)].linked)
    }
    for (from, to) in wiring { world.link(from, to: to) }
    world.settle()
    try story(world)
  }
}

extension SimLink {
  var bytesMoved: Int { (wire?.up.bytesMoved ?? 0) + (wire?.down.bytesMoved ?? 0) }
}
