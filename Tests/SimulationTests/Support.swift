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
  world.audit.isBridged = { _, _, _ in !policy.bridges.isEmpty }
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
        reach: rule.topics.map { .topics($0.map { try! Topic($0) }) } ?? .everything)
    }
    return policy
  }
}

extension FlowLimits {
  /// A window that ten messages of a kilobyte fill.
  static var small: FlowLimits {
    var flow = FlowLimits()
    (flow.window, flow.batch, flow.congestion) = (12_000, 1000, 2000)
    (flow.acknowledgedAhead, flow.unread) = (2000, 6000)
    return flow
  }
}

extension World {
  func restartRelay(after outage: Interval = .seconds(2)) {
    killRelay()
    run(for: outage)
    startRelay()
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
