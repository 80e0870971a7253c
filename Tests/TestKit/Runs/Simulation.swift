import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// One seeded run: random joins, sends and faults, then healing, then a demand for convergence.
package final class Simulation {
  package enum Shape: String, CaseIterable, Sendable {
    case single
    /// Up to 8 relays, wired at random.
    case linked
    /// Relays that are never linked, as those inside apps are. Peers wander, and end up at one.
    case hosted
    /// Up to 4 linked relays that keep the service.
    case keeping
    /// Up to 4 linked relays with roles, and peers with passes.
    case passes
  }

  package struct Outcome {
    /// The promises that were broken.
    package let failures: [String]
    package let tally: [String: Int]
  }

  /// Makes the core of a client in another language.
  package typealias Guest = (DisplayName, World) -> any ClientCore

  let world: World
  let shape: Shape
  let site: Site
  /// At most 9, but in every hundredth seed 100 or more.
  let peerLimit: Int
  let guest: Guest?
  /// Each relay's present settings.
  var settings: [Site.Settings] = []
  var adverts: [NodeID: PeerAdvert] = [:]
  /// Those that hold a key which no relay has, or none.
  var intruders: [SimPeer] = []
  /// Copies of disks, each with its box's date.
  var backups: [(MemoryStorage.Contents, Int)] = []
  private var objects = ObjectWatch()

  /// With a `guest`, about half of the peers are of its kind.
  package static func run(
    seed: UInt64, shape: Shape, guest: Guest? = nil, sha256: (([UInt8]) -> [UInt8])? = nil,
    tracer: ((String) -> Void)? = nil
  ) -> Outcome {
    // Reflection is slow, so only some runs look at their objects.
    let (outcome, objects) = Simulation(seed: seed, shape: shape, guest: guest, sha256: sha256)
      .run(watchingObjects: seed % 20 == 1, tracer: tracer)
    let leaks = objects.survivors.map { "\($0.value) of \($0.key) were never freed" }
    return Outcome(failures: outcome.failures + leaks.sorted(), tally: outcome.tally)
  }

  private init(seed: UInt64, shape: Shape, guest: Guest?, sha256: (([UInt8]) -> [UInt8])?) {
    var random = Seeded(seed)
    let isCrowded = seed % 100 == 0 && shape != .keeping && shape != .passes
    (self.shape, self.guest) = (shape, guest)
    peerLimit = isCrowded ? random.int(100...130) : 9
    let site = Site(isCrowded: isCrowded, shape: shape, using: &random)
    self.site = site
    world = World(seed: random.next(), policy: site.policy(site.first), flow: site.flow)
    world.sha256 = sha256 ?? world.sha256
    world.stepTime = site.stepTime
    world.audit.meshSize = site.first.meshSize
    world.audit.isCapped = site.whenFull == .refuse
    world.audit.messages.bridging = {
      site.bridging(from: $0, to: $1, topic: $2, under: site.reloadsBridges ? nil : site.first)
    }
    if isCrowded { world.audit.count("crowd") }

    let count =
      shape == .single
      ? 1
      : shape == .hosted
        ? 3 : shape != .linked ? random.int(1...4) : random.int(2...(isCrowded ? 4 : 8))
    settings = Array(repeating: site.first, count: count)
    for _ in 1..<max(1, count) { world.addRelay(site.policy(site.first)) }
    if shape != .hosted, count > 1 {
      link(count, hasBackbone: count <= 4 && seed % 3 == 0, using: &random)
    }
  }

  private func link(_ count: Int, hasBackbone: Bool, using random: inout Seeded) {
    for number in 1..<count {
      let other = random.chance(50) ? number - 1 : random.int(0...number - 1)
      if random.chance(50) { world.link(number, to: other) } else { world.link(other, to: number) }
    }
    for _ in 0..<random.int(0...count) {
      let (from, to) = (random.int(0...count - 1), random.int(0...count - 1))
      if from != to { world.link(from, to: to) }
    }
    for from in 0..<(hasBackbone ? count : 0) {
      for to in 0..<from { world.link(from, to: to, isLeaf: true) }
    }
  }

  private func run(watchingObjects: Bool, tracer: ((String) -> Void)?) -> (Outcome, ObjectWatch) {
    world.tracer = tracer
    world.trace("\(site.isMild ? "mild" : "harsh"), \(site.whenFull), \(site.first)")
    let audit = world.audit
    site.keeping.map { world.trace("\($0)") }
    site.keeping.map(startKeeping)
    if shape == .passes { startPasses() }
    for _ in 0..<(peerLimit > 9 ? peerLimit : world.random.int(2...5)) { addPeer() }
    for number in 0..<600 where audit.failures.isEmpty {
      step()
      for relay in world.relays where relay.takeHasChanged() { audit.checkMeshes(at: relay) }
      if watchingObjects, number == 400 { objects = ObjectWatch(everythingIn: world) }
    }
    let checks =
      [checkConvergence] + ([.keeping: [checkKeeping], .passes: [checkSanctions]][shape] ?? [])
    for phase in [heal] + checks + [checkNothingIsLeftBehind] where audit.failures.isEmpty {
      phase()
    }
    if watchingObjects, audit.failures.isEmpty { checkRelaysHoldNoObjects() }
    return (Outcome(failures: audit.failures, tally: audit.tally), objects)
  }

  /// A relay that everyone has left has no more objects than one that has just started.
  private func checkRelaysHoldNoObjects() {
    for relay in world.relays {
      let used = ObjectWatch(everythingIn: relay.router as Any).survivors
      relay.kill()
      relay.start()
      relay.endTurn()
      world.settle()
      if used != ObjectWatch(everythingIn: relay.router as Any).survivors {
        world.audit.fail("a relay that everyone has left holds \(used)")
      }
    }
  }

  /// Without advertisers and browsers.
  var seated: [SimSeat] {
    world.peers.flatMap { $0.seats.filter { $0.isSeated && !$0.session.name.isNearby } }
  }

  private func step() {
    if let plan = site.keeping, world.random.chance(25) {
      return world.random.chance(10) ? injectKeepingFault(plan) : keep()
    }
    if shape == .passes, world.random.chance(4) { return moderate() }
    switch world.random.int(-11...99) {
    case -11..<(-4): world.random.pick(world.peers).map(inviteAndAnswer)
    case -4, -3: world.random.pick(seated).map(startTransfer)
    case -2, -1: world.random.pick(world.peers).map(decideAboutNewcomers)
    case 0..<28: world.random.pick(seated).map(send)
    case 28..<60: carry()
    case 60..<68: world.settle()
    case 68..<76: world.run(for: .milliseconds(world.random.int(1...400)))
    case 76..<80: world.skip(.milliseconds(world.random.int(1...100)))
    case 80..<84: comeOrGo()
    case 84..<88: changeInfo()
    case 88..<91: world.random.pick(seated)?.flush()
    case 91..<96 where site.keeping?.isCalm != true: injectFault()
    default: repair()
    }
  }

  /// Moves part of what one wire holds, so that faults land in the middle of things.
  private func carry() {
    world.random.pick(world.peers)?.endTurn()
    guard let wire = world.random.pick(world.wires) else { return }
    if world.random.chance(70) { world.carryUp(wire, atMost: world.random.int(1...3000)) }
    if world.random.chance(70) { wire.relay.endTurn() }
    world.random.pick(world.relays)?.endTurn()
    if world.random.chance(70) { world.carryDown(wire, atMost: world.random.int(1...3000)) }
    world.random.pick(world.random.pick(world.peers)?.seats ?? [])?
      .read(atMost: world.random.int(0...3))
  }
}
