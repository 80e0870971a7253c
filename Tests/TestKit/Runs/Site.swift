import EightwayRouter
import EightwayWire

/// The config of one run, drawn from its seed, and the audit's own reading of that config.
struct Site {
  /// What a reload may change, at one relay at a time.
  struct Settings: Equatable {
    var meshSize: Int
    var grace: Interval
    var patience: Interval
    /// A service and a bridge that nobody uses.
    var hasSpare = false
    /// The bridge from the lobby to the annex, and the topic `memo` from the staff to the lobby.
    var hasAnnex = false
    var hasMemo = true
    /// How many of `keys` admit a peer.
    var keyCount = 2
  }

  struct Keeping {
    var policy = KeepPolicy()
    /// No box or link fails, so nothing is stranded and every reader must get senders' order.
    let isCalm: Bool
    let harmsDisks: Bool
    let hasWrongClocks: Bool

    init(isMild: Bool, using random: inout Seeded) {
      (isCalm, harmsDisks, hasWrongClocks) = (
        random.chance(20), !isMild && random.chance(60), random.chance(50)
      )
      if random.chance(30) {
        policy.topics = .topics(
          TopicList(["news", "memo", "lobby", "staff"].map { try! Topic($0) }))
      }
      if random.chance(10) { policy.lifetime = .seconds(random.int(5...100)) }
      if random.chance(10) { policy.size = random.int(12_000...60_000) }
    }
  }

  static let service = try! ServiceType("chat")

  /// A *mild* run keeps every outage within the grace, and so may lose nothing at all. A harsh one
  /// also has long outages, crashes and stuck readers, and may lose only what it owns up to.
  let isMild: Bool
  let whenFull: ServicePolicy.WhenFull
  /// None for an open service. Peers hold one of the first two.
  let keys: [SharedKey]
  let first: Settings
  /// In other runs the bridges stay as they are, so that the audit knows exactly who is owed what.
  let reloadsBridges: Bool
  /// In most runs the relays are slow, so that work waits its turn and faults fall in the middle of it.
  let stepTime: Int
  private(set) var keeping: Keeping?
  private(set) var flow = FlowLimits()
  private var base = Policy()
  private var roles: [RoleName: Rights] = [:]

  init(isCrowded: Bool, shape: Simulation.Shape, using random: inout Seeded) {
    let (keeps, hasRoles) = (shape == .keeping, shape == .passes)
    isMild = random.chance(35) && !hasRoles
    let grace = Interval.seconds(isMild ? 90 : random.int(3...12))
    first = Settings(
      meshSize: isCrowded ? 8 : random.int(2...4), grace: grace,
      patience: isMild ? grace : .milliseconds(random.int(300...2000)))
    whenFull = !isMild && !isCrowded && random.chance(15) ? .refuse : .spill
    keys = random.chance(40) || hasRoles ? (0..<3).map { _ in SharedKey(using: &random) } : []
    reloadsBridges = random.chance(40) && !keeps
    flow.window = random.int(1500...12_000)
    flow.batch = random.int(50...800)
    flow.congestion = random.int(100...2000)
    (flow.slice, flow.inFlight) = (random.int(60...600), random.int(1500...6000))
    flow.acknowledgedAhead = random.int(200...2000)
    flow.unread = random.int(2000...6000)
    flow.linkQueue = random.int(100...2000)
    flow.transit = random.int(3000...20_000)
    flow.crowd = 2
    (flow.memberCost, flow.handshakeCost) = (0, 0)
    (flow.offeredFiles, flow.acceptedFiles) = (random.int(1...3), random.int(1...2))
    stepTime = random.pick([0, 0, 100_000, 1_000_000, 5_000_000]) ?? 0
    base.linkKeys = [SharedKey(using: &random)]
    if !isCrowded, random.chance(30) { base.limits.memory = random.int(45_000...60_000) }
    for (name, role) in Simulation.roles.sorted(by: { $0.key < $1.key }) where hasRoles {
      var rights = Rights()
      rights.topics =
        role.topics.map { .topics(TopicList($0.map { try! Topic($0) })) } ?? .everything
      (rights.maySendFiles, rights.mayMeetPrivately, rights.mayModerate) = (
        role.files, role.meetsPrivately, role.moderates
      )
      rights.rates = Rates(
        messages: random.pick([0, 0, 10, 50])!, bytes: random.pick([0, 0, 5000, 50_000])!)
      roles[try! RoleName(name)] = rights
    }
    guard keeps else { return }
    keeping = Keeping(isMild: isMild, using: &random)
    // As with the real sizes, all the pieces of one message fit the window.
    (flow.window, flow.batch) = (max(flow.window, 3000), max(flow.batch, 200))
    if keeping?.isCalm == true { base.limits.memory = RelayLimits().memory }
  }

  var isShortOfMemory: Bool { base.limits.memory < RelayLimits().memory }

  /// Under `refuse` a restart can rename the one mesh, and the audit could not tell when a sender
  /// learns which bridges it has since.
  private var hasMeshBridge: Bool { whenFull == .spill }

  func policy(_ settings: Settings) -> Policy {
    var (policy, service) = (base, ServicePolicy())
    (service.terms.meshSize, service.terms.grace) = (settings.meshSize, settings.grace)
    (service.patience, service.whenFull) = (settings.patience, whenFull)
    service.keys = Array(keys.prefix(settings.keyCount))
    (service.keep, service.roles) = (keeping?.policy, roles)
    policy.services = [Self.service: service]
    if settings.hasSpare { policy.services?[try! ServiceType("spare")] = ServicePolicy() }

    func bridge(_ from: String, _ to: String, _ topics: [String]? = nil) {
      let reach = topics.map { Reach.topics(TopicList($0.map { try! Topic($0) })) } ?? .everything
      policy.bridges.append(try! Bridge(from: .init(from), to: .init(to), reach: reach))
    }
    bridge("chat/staff", "chat/lob*", ["news"])
    if settings.hasMemo { bridge("chat/st*", "chat/lobby", ["news", "memo"]) }
    if hasMeshBridge { bridge("chat/lobby/red", "chat/staff") }
    if settings.hasAnnex { bridge("chat/lobby", "chat/annex") }
    if settings.hasSpare { bridge("spare/*", "chat/*") }
    return policy
  }

  /// `settings` is nil while relays may differ in them.
  func bridging(from: Place, to: Place, topic: String, under settings: Settings?)
    -> MessageAudit.Bridging
  {
    func way(_ isBridged: Bool?) -> MessageAudit.Bridging {
      isBridged.map { $0 ? .yes : .no } ?? .sometimes
    }
    return switch (from.session.name.description, to.session.name.description) {
    case ("staff", "lobby"): way(topic == "memo" ? settings?.hasMemo : topic == "news")
    case ("lobby", "staff"): way(hasMeshBridge && from.mesh.description == "red")
    case ("lobby", "annex"): way(settings?.hasAnnex)
    default: .no
    }
  }

  /// A mild run changes nothing that would shut a peer out or stop two relays sharing the service.
  func change(_ settings: inout Settings, using random: inout Seeded) {
    switch random.int(0...6) {
    case 0 where reloadsBridges: settings.hasAnnex.toggle()
    case 1 where reloadsBridges: settings.hasMemo.toggle()
    case 2: settings.grace = .seconds(isMild ? random.int(90...100) : random.int(3...12))
    case 3 where !isMild: settings.patience = .milliseconds(random.int(300...2000))
    case 4: settings.keyCount = random.int(isMild ? 2...3 : 1...3)
    case 5 where !isMild: settings.meshSize = min(8, settings.meshSize + 1)
    default: settings.hasSpare.toggle()
    }
  }
}
