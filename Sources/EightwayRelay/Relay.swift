import EightwayPlatform
import EightwayRouter
import EightwayWire

/// A `Router` joined to a platform. All of its state belongs to the loop's thread.
package final class Relay: @unchecked Sendable {
  package typealias MakeBackbone = @Sendable (BackbonePlan) -> any Backbone

  /// How long a relay that is stopping waits for its peers to turn up at others.
  private static let handover = Duration.milliseconds(1500)

  package private(set) var address: Address
  /// Nil until the system has said whether it may listen. Apple's say so late, and may take it back.
  package private(set) var listening: Result<Void, Failure>?
  package var onListeningChange: () -> Void = {}

  private let platform: any Platform
  private let loop: any EventLoop
  private let started: Instant
  private let router: Router
  private let dialler: LinkDialler
  private let log: RelayLog
  private var settings: RelaySettings
  private var certificate: any Certificate
  private var configProblem: String?
  private var needsRestart: [String] = []
  private var warnings: [String] = []
  private var alarm: (any Alarm)?
  /// Nil once the relay is draining.
  private var listener: (any Listener)?
  private var datagrams: DatagramPort?
  private var relayDiscovery: RelayDiscovery?
  private let makeBackbone: MakeBackbone?
  private var backboneLinks: BackboneLinks?
  /// Nil for a relay inside an app, which keeps nothing.
  private let store: StoreThread?
  private let sanctions: SanctionsFile?
  private var statusWaiters = Queue<CheckedContinuation<Status, Never>>()

  /// `log` is called on the loop, so it must not block.
  package static func start(
    _ settings: RelaySettings, certificate: any Certificate, on platform: any Platform,
    backbone: MakeBackbone? = nil, store: StoreThread? = nil, sanctions: SanctionsFile? = nil,
    log: @escaping @Sendable (LogEntry) -> Void
  ) async throws -> Relay {
    try await platform.loop.run {
      try Relay(
        settings, certificate: certificate, on: platform, backbone: backbone, store: store,
        sanctions: sanctions, log: log
      )
    }
  }

  /// Applies all but `name` and `listen`. Returns once that is in force for every peer, with the
  /// services that had to keep their old seating.
  package func reload(_ new: RelaySettings, certificate: any Certificate) async -> [ServiceType] {
    let kept = await onLoop { [self] in
      let old = exchange(&settings, with: new)
      (settings.name, settings.listen, configProblem) = (old.name, old.listen, nil)
      if certificate.summary.relayID != id {
        log.write(
          .warning, "the new certificate changes this relay's ID to \(certificate.summary.relayID)")
      }
      self.certificate = certificate
      if new.policy.services != old.policy.services { log.serving(new.policy) }
      defer { reachOut() }
      return router.reload(new.policyWithinFileLimit, now: loop.now)
    }
    while await onLoop({ [self] in router.isReloading && alarm != nil }) {}
    return kept
  }

  package func setNeedsRestart(_ settings: [String]) async {
    await onLoop { [self] in needsRestart = settings }
  }

  /// Logs those that are new.
  package func setWarnings(_ lines: [String]) async {
    await onLoop { [self] in
      let old = exchange(&warnings, with: lines)
      for line in lines where !old.contains(line) { log.write(.warning, line) }
    }
  }

  package func reloadFailed(_ problem: String) async {
    await onLoop { [self] in configProblem = problem }
  }

  /// Withdraws the advert, sends the peers to other relays, and stops once they are there.
  package func drain() async {
    await onLoop { [self] in
      turnAwayNewcomers()
      router.drain(now: loop.now)
      alarm?.ringThisTurn()
    }
    let deadline = ContinuousClock.now + Self.handover
    repeat {
      try? await Task.sleep(for: .milliseconds(50))
    } while await onLoop({ [self] in router.hasPeersToHandOver }) && .now < deadline
    await stop()
  }

  /// Stops at once, and tells clients to come back later.
  package func stop() async {
    await onLoop(stopOnLoop)
    await store?.close()
  }

  @Sendable package func stopOnLoop() {
    turnAwayNewcomers()
    alarm.take()?.cancel()
    router.shutDown(now: loop.now)
    while let waiter = statusWaiters.dequeue() {
      waiter.resume(returning: status(router.status(listing: 0)))
    }
    dialler.stop()
    backboneLinks.take()?.stop()
    log.stopped(drops: router.drops)
  }

  /// Its lists stop once they have `limit` peers.
  package func status(listing limit: Int) async -> Status {
    await withCheckedContinuation { waiter in
      loop.execute { [self] in
        guard let alarm else {
          return waiter.resume(returning: status(router.status(listing: limit)))
        }
        statusWaiters.append(waiter)
        router.requestStatus(listing: limit)
        alarm.ringThisTurn()
      }
    }
  }

  /// False once it is draining. A loop that has hung gives no answer.
  package var isServing: Bool {
    get async { await onLoop { [self] in listener != nil } }
  }

  /// To be called on the loop, which is the platform's own unless another is given.
  package init(
    _ settings: RelaySettings, certificate: any Certificate, on platform: any Platform,
    loop given: (any EventLoop)? = nil, backbone: MakeBackbone? = nil, store: StoreThread? = nil,
    sanctions: SanctionsFile? = nil,
    log sink: @escaping (LogEntry) -> Void
  ) throws(Failure) {
    let log = RelayLog(sink)
    (makeBackbone, self.store, self.sanctions) = (backbone, store, sanctions)
    self.settings = settings
    self.certificate = certificate
    self.platform = platform
    self.log = log
    address = settings.listen
    loop = given ?? platform.loop
    started = loop.now
    router = Router(
      id: certificate.summary.relayID, name: settings.name, runID: .random(in: 0 ... .max),
      policy: settings.policyWithinFileLimit, cryptography: platform.cryptography,
      stopwatch: { System.nanoseconds }, date: { System.date })
    dialler = LinkDialler(router: router, loop: loop)
    sanctions?.saved.map(router.restore)
    if let problem = sanctions?.problem { log.record(.accessProblem(problem)) }

    let listener = try loop.listen(
      on: settings.listen, presenting: { [unowned self] in self.certificate }, accept: accept)
    self.listener = listener
    address = listener.address
    let alarm = loop.makeAlarm(endTurn)
    self.alarm = alarm
    dialler.onChange = alarm.ringThisTurn
    (dialler.onProblem, dialler.onRepeatedLoss) = (log.cannotLink, log.keepsLosingLink)
    log.write(.info, "relay \(settings.name.text.quoted) (ID \(id)) is listening on \(address)")
    datagrams = DatagramPort(
      on: address, presenting: { [unowned self] in self.certificate }, router: router, loop: loop,
      log: log, onEvent: alarm.ringThisTurn)
    log.serving(settings.policy)
    listener.watch { [weak self] in self?.listenerChanged($0) }
  }

  private func listenerChanged(_ failure: Failure?) {
    listening = failure.map { .failure($0) } ?? .success(())
    if failure == nil, let listener {
      address = listener.address
      reachOut()
    }
    onListeningChange()
  }

  private var id: NodeID { certificate.summary.relayID }

  private func status(_ snapshot: StatusSnapshot) -> Status {
    let limits = settings.policy.limits
    // Linked boxes may well share a certificate.
    let twin = router.reachableRelays.contains(id) ? nil : relayDiscovery?.twin.map(RelayLog.sameID)
    return Status(
      name: settings.name.text, id: id.description, version: Release.version,
      listen: address.description, uptimeSeconds: Double((loop.now - started).milliseconds) / 1000,
      loopDelaySeconds: Double(loop.longestTurn / 1000) / 1e6, draining: listener == nil,
      configProblem: configProblem, needsRestart: needsRestart,
      discovery: relayDiscovery.map { $0.isAvailable ? .on : .unavailable } ?? .off,
      warnings: warnings + [datagrams?.problem, twin].compactMap { $0 },
      dials: dialler.dials + (backboneLinks?.dialler.dials ?? []), ownDials: dialler.ownAddresses,
      backbone: backboneLinks?.backbone.status,
      limits: Status.Capacity(peers: limits.peers, memoryBytes: limits.memory),
      counts: snapshot.counts, totals: snapshot.totals, drops: snapshot.drops,
      refusals: snapshot.refusals, relays: snapshot.relays, sessions: snapshot.sessions,
      pending: snapshot.pending, busiest: snapshot.busiest, links: snapshot.links,
      recentRefusals: snapshot.recentRefusals,
      accessProblems: snapshot.accessProblems + [sanctions?.problem].compactMap { $0 },
      store: snapshot.store)
  }

  private func onLoop<Result: Sendable>(_ work: @escaping @Sendable () -> Result) async -> Result {
    await withCheckedContinuation { waiter in loop.execute { waiter.resume(returning: work()) } }
  }

  /// Brings the advert and the links that are dialled in line with the settings.
  private func reachOut() {
    router.present(id: id, port: address.port)
    loop.limitSocketBuffers(to: 3 * settings.policy.limits.cacheBytes)
    dialler.setConfigured(settings.links)
    joinBackbone()
    alarm?.ringThisTurn()
    let wanted = RelayDiscovery.Settings(
      id: id, name: settings.name, address: address, host: settings.host,
      linkKeys: settings.discoversLinks ? settings.policy.linkKeys : [])
    guard relayDiscovery?.settings != wanted || !settings.usesDiscovery else { return }
    relayDiscovery.take()?.withdraw()
    guard settings.usesDiscovery else { return }
    relayDiscovery = RelayDiscovery(
      wanted, dialler: dialler, log: log, on: loop, cryptography: platform.cryptography)
    relayDiscovery?.onPeerAdvert = { [self] in
      router.discovered($0, now: loop.now)
      alarm?.ringThisTurn()
    }
  }

  private func joinBackbone() {
    let plan = settings.backbone.map {
      BackbonePlan(
        settings: $0, services: Set((settings.policy.services ?? [:]).keys),
        linkKeys: settings.policy.linkKeys)
    }
    guard plan != backboneLinks?.plan else { return }
    backboneLinks.take()?.stop()
    guard let plan, let backbone = makeBackbone?(plan), let alarm else { return }
    backboneLinks = BackboneLinks(
      plan, over: backbone, router: router, loop: loop, log: log, onChange: alarm.ringThisTurn)
    let presented = { [unowned self] in certificate }
    backbone.listen(presenting: presented) { [unowned self] in
      accept($0, binding: certificate.summary.binding, isLeaf: true)
    }
  }

  private func turnAwayNewcomers() {
    relayDiscovery.take()?.withdraw()
    listener.take()?.close()
    datagrams.take()?.close()
  }

  private func accept(_ socket: any Socket) { accept(socket, binding: certificate.summary.binding) }

  /// On the loop. `binding` is what the handshake's proofs must cover; for `doubt`, see the router's.
  package func accept(
    _ socket: any Socket, binding: [UInt8], doubt: String? = nil, isLeaf: Bool = false
  ) {
    guard listener != nil else { return socket.close() }
    var random = SystemRandomNumberGenerator()
    // The router has the socket from now, so that its time limit covers the TLS handshake too.
    let connection = router.accept(
      socket, from: socket.remoteAddress, nonce: random.bytes(Hello.nonceBytes),
      binding: binding, doubt: doubt, isLeaf: isLeaf, now: loop.now)
    router.serve(connection, on: socket, loop: loop) { [self] in alarm?.ringThisTurn() }
    alarm?.ringThisTurn()
  }

  /// On the loop, for a browser that got no WebSocket.
  package func refused(_ address: Address, _ failure: Failure) {
    router.refused(address.description, failure)
    alarm?.ringThisTurn()
  }

  private func verify(_ check: SignatureCheck, of connection: Connection) {
    loop.offload { [cryptography = platform.cryptography] in
      check.run(using: cryptography)
    } then: { [self] isValid in
      router.verified(connection, isValid: isValid, now: loop.now)
      alarm?.ringThisTurn()
    }
  }

  private func run(_ job: StoreJob, on store: StoreThread) {
    store.run(job) { [self] in
      loop.execute { [self] in
        guard let alarm else { return }
        router.stored(job, now: loop.now)
        alarm.ringThisTurn()
      }
    }
  }

  private func save(_ list: SavedSanctions) {
    guard let sanctions else { return router.savedSanctions(nil, now: loop.now) }
    sanctions.save(list) { [self] failure in
      loop.execute { [self] in
        router.savedSanctions(failure, now: loop.now)
        alarm?.ringThisTurn()
      }
    }
  }

  private func endTurn() {
    let now = loop.now
    router.endTurn(now: now, isStarved: loop.isStarved)
    let deadline = router.nextDeadline
    if router.hasWork || deadline <= now { alarm?.ringThisTurn() }
    for (connection, check) in router.takeSignatureChecks() { verify(check, of: connection) }
    if let store, let job = router.takeStoreJob() { run(job, on: store) }
    if let list = router.takeSanctionsToSave() { save(list) }
    for snapshot in router.takeStatuses() {
      statusWaiters.dequeue()?.resume(returning: status(snapshot))
    }
    for notice in router.takeNotices() { log.record(notice) }
    log.summarize(drops: router.drops, now: now)
    // In pairs, since `min` of four would allocate on every turn.
    let dials = min(dialler.advance(now: now), backboneLinks?.dialler.advance(now: now) ?? .never)
    alarm?.set(to: min(min(deadline, log.nextSummary), dials))
  }
}
