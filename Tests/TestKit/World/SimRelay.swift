import EightwayRouter
import EightwayWire

/// A simulated box: a `Router` that can be killed and started again.
package final class SimRelay {
  package let name: String
  package var policy: Policy
  package private(set) var router: Router?
  package private(set) var notices: [Notice] = []
  package private(set) var runID: RelayRunID = 0
  /// Whether anything has happened to it since its last turn, and when the next is due otherwise.
  var needsTurn = true { didSet { if needsTurn { hasChanged = true } } }
  private(set) var nextDeadline = Instant.never
  package let disk = MemoryStorage()
  /// How long its store takes over a job.
  package var diskDelay = Interval.zero
  /// What its wall clock read when the world began, in milliseconds since 1970.
  package var dateAtStart = 1_830_000_000_000
  /// What its disk has of bans and mutes, and what is on its way there.
  package var sanctions: String?
  private var saving: (text: String, due: Instant)?
  private var archive: Archive?
  /// One that `isDone` is on the disk, though the router has yet to hear.
  private var job: (job: StoreJob, due: Instant, isDone: Bool)?
  private var hasChanged = false
  private var isDraining = false
  private let id: NodeID
  private unowned let world: World

  init(number: Int, policy: Policy, in world: World) {
    name = "r\(number)"
    id = NodeID(high: 0, low: UInt64(number))
    self.policy = policy
    self.world = world
    start()
  }

  var isListening: Bool { router != nil && !isDraining }

  package func start() {
    if isDraining { kill() }
    guard router == nil else { return }
    runID = world.random.next()
    router = Router(
      id: id, name: try! DisplayName(name), runID: runID, policy: policy,
      cryptography: ToyCryptography(), flow: world.flow,
      stopwatch: { [unowned world] in world.readStopwatch() },
      date: { [unowned self] in dateAtStart + Int(world.now.milliseconds) })
    sanctions.map { router?.restore(try! SavedSanctions(parsing: $0, using: ToyCryptography())) }
    var random = Seeded(runID)
    var diskTime = 0
    archive = Archive(
      disk, makeHash: { [unowned world] in GatheringHash(world.sha256) }, random: { random.next() },
      stopwatch: { [unowned self] in
        // So a slow disk also has jobs cut short.
        diskTime += Int(diskDelay.milliseconds) * 1_000_000
        return diskTime
      })
    needsTurn = true
  }

  @discardableResult
  package func reload(_ change: (inout Policy) -> Void) -> [ServiceType] {
    change(&policy)
    defer { endTurn() }
    return router?.reload(policy, now: world.now) ?? []
  }

  /// It takes no connection from then until it is started again.
  package func drain() {
    isDraining = router != nil
    router?.drain(now: world.now)
  }

  /// As `kill -9` does. What it had written may still arrive; what it had not read is lost.
  package func kill() {
    world.trace("\(name) is killed")
    for wire in world.wires where wire.relay === self {
      wire.connection = nil
      wire.up.discard()
      wire.down.close()
    }
    for link in world.links where link.from === self { link.diallerDied() }
    (router, isDraining, nextDeadline) = (nil, false, .never)
    (archive, job, saving) = (nil, nil, nil)
    disk.losePower(using: &world.random)
  }

  package func endTurn() {
    if let (due, _, isDone) = job, world.now >= job!.due {
      if !isDone { archive?.run(due) }
      guard disk.writesLeft > 0 else { return kill() }
      job = nil
      router?.stored(due, now: world.now)
    }
    if let (text, due) = saving, world.now >= due {
      (sanctions, saving) = (text, nil)
      router?.savedSanctions(nil, now: world.now)
    }
    router?.endTurn(now: world.now)
    if let new = router?.takeSanctionsToSave() {
      saving = (new.text(using: ToyCryptography()), world.now + diskDelay)
    }
    if let new = router?.takeStoreJob() {
      job = (new, world.now + diskDelay, world.random.chance(50))
      if job!.isDone { archive?.run(new) }
    }
    for notice in router?.takeNotices() ?? [] {
      notices.append(notice)
      world.trace("\(name): \(notice.summary)")
    }
    let checks = router?.takeSignatureChecks() ?? []
    for (connection, check) in checks {
      router?.verified(connection, isValid: check.run(using: ToyCryptography()), now: world.now)
    }
    let diskDue = min(job?.due ?? .never, saving?.due ?? .never)
    needsTurn = !checks.isEmpty || router?.wantsTurn == true || diskDue <= world.now
    (hasChanged, nextDeadline) = (true, min(router?.nextDeadline ?? .never, diskDue))
  }

  /// Whether anything has happened to it since this was last asked.
  func takeHasChanged() -> Bool { exchange(&hasChanged, with: false) }
}

extension Notice {
  /// For a trace.
  fileprivate var summary: String {
    switch self {
    case .joined(let member), .away(let member), .returned(let member), .stuck(let member):
      "\(member.life.short) \("\(self)".prefix { $0 != "(" }) in \(member.session.name)"
    case .left(let member, let reason): "\(member.life.short) went: \(reason)"
    default: "\(self)"
    }
  }
}

/// One relay's standing order to dial another.
package final class SimLink: Endpoint {
  package unowned let from: SimRelay
  package unowned let to: SimRelay
  /// While false it makes no new connection.
  package var mayDial = true
  package var route: Route? { didSet { wire?.follow(route) } }
  package private(set) var wire: Wire?
  package private(set) var endings: [Failure] = []
  private unowned let world: World
  private var connection: Connection?
  private var retry = Instant.zero

  let isLeaf: Bool

  init(from: SimRelay, to: SimRelay, isLeaf: Bool, in world: World) {
    self.isLeaf = isLeaf
    self.from = from
    self.to = to
    self.world = world
  }

  /// Resets the connection, and makes no other until `heal`.
  package func cut() {
    mayDial = false
    wire?.cut()
  }

  /// Goes silent, and neither end is told.
  package func silence() {
    mayDial = false
    wire?.stall()
  }

  package func heal() {
    mayDial = true
    wire?.resume()
  }

  var nextDeadline: Instant { wire == nil && mayDial && from.router != nil ? retry : .never }

  func dialIfDue() {
    guard world.now >= nextDeadline, let router = from.router else { return }
    retry = world.now + .milliseconds(world.random.int(50...500))
    guard let wire = world.dial(to, from: self) else { return }
    self.wire = wire
    from.needsTurn = true
    connection = try! router.link(
      over: wire.up, to: to.name, nonce: world.random.bytes(Hello.nonceBytes),
      binding: world.binding, isLeaf: isLeaf, now: world.now)
  }

  func noteEnding() {
    guard let failure = connection?.ending else { return }
    endings.append(failure)
    if failure.reason == .protocolError {
      world.audit.fail("protocol violation on a link: \(failure)")
    }
    forget()
  }

  func diallerDied() {
    wire?.up.close()
    forget()
  }

  package func receive(_ bytes: UnsafeRawBufferPointer, on wire: Wire) {
    from.needsTurn = true
    if let connection { from.router?.receive(bytes, on: connection, now: world.now) }
  }

  package func closed(_ wire: Wire) {
    from.needsTurn = true
    if let connection {
      from.router?.closed(connection, because: Failure(.unreachable, "closed"), now: world.now)
    }
  }

  package func drained() {
    from.needsTurn = true
    if let connection { from.router?.drained(connection, now: world.now) }
  }

  private func forget() {
    wire.take()?.client = nil
    connection = nil
    retry = world.now + .milliseconds(world.random.int(10...300))
  }
}
