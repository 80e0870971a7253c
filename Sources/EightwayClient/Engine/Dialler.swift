import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// Dials the relays that `Candidates` picks, and hands over each connection that is welcomed.
final class Dialler {
  private final class Attempt {
    let address: Address
    let socket: any Socket
    let start: Instant
    var lastStep: Instant
    var deadline: Instant
    var certificate: CertificateSummary?
    var handshake: ClientHandshake?
    /// A name may stand for several boxes. These are yet to be tried, and this is what the best of
    /// the others said.
    var others: [Address] = []
    var earlier: Answer?

    init(_ address: Address, socket: any Socket, now: Instant) {
      (self.address, self.socket) = (address, socket)
      (start, lastStep, deadline) = (now, now, now + Dialler.timeout)
    }
  }

  private typealias Answer = (failure: Failure, mayRetry: Bool)

  private static let timeout = Interval.seconds(10)
  /// The most that slow but steady steps add to an attempt, or to a join.
  static let overtime = Interval.seconds(20)

  /// A handshake is moving, and its next step should have come by then.
  private(set) var nextStep = Instant.zero

  /// Called when `advance` is due.
  var onChange: () -> Void = {}
  var onWelcome: (any Socket, Terms, CertificateSummary) -> Void = { _, _, _ in }

  private let loop: any EventLoop
  private let credentials: Credentials
  private let pins: [NodeID]
  private var candidates: Candidates { didSet { nextAdvance = .zero } }
  /// Most turns bring no news of relays, and skip the search.
  private var nextAdvance = Instant.zero
  private var attempts: [Attempt] = []
  private var losses = RepeatedLosses()
  private var connectedSince = Instant.zero
  /// The present relay's own address, where it was dialled by the name of its advert.
  private var resolvedHost: String?
  private var discoveryOutage: String?
  private var denial: Failure?
  private let usesDiscovery: Bool
  private let needsNetwork: Bool
  /// Nil if addresses were given, or a pass, which no relay inside an app would take.
  private let host: Host?

  init(settings: ConnectionSettings, signer: any Signer, on loop: any EventLoop) {
    self.loop = loop
    credentials = Credentials(
      service: settings.service, signer: signer, credential: settings.credential,
      cryptography: platform.cryptography)
    pins = settings.pins
    candidates = Candidates(settings.addresses, mayHost: settings.mayHost)
    (usesDiscovery, needsNetwork) = (settings.addresses.isEmpty, !settings.includesPeerToPeer)
    host =
      usesDiscovery && settings.credential?.claims == nil
      ? Host(settings: settings, on: loop) : nil
    host?.onChange = { [weak self] in
      self?.nextAdvance = .zero
      self?.onChange()
    }
    for address in host?.localAddresses ?? [] { candidates.guess(address, isHosted: true) }
  }

  var isHosting: Bool { host?.isHosting == true }
  var lastingRefusal: Failure? { candidates.lastingRefusal }

  /// Starts and times out attempts, and returns when to call it again.
  func advance(linked: [NodeID], now: Instant) -> Instant {
    guard now >= nextAdvance || linked != candidates.linked else { return nextAdvance }
    candidates.linked = linked
    for attempt in attempts where now >= attempt.deadline {
      end(attempt, Failure(.unreachable, "no answer in \(Self.timeout)"), mayRetry: true)
    }
    if let host { advance(host, now: now) }
    while let address = candidates.next(now: now) { dial(address, for: address) }
    nextAdvance = attempts.reduce(min(candidates.nextDeadline, host?.deadline ?? .never)) {
      min($0, $1.deadline)
    }
    return nextAdvance
  }

  func lost(_ loss: PeerCore.Loss, now: Instant) {
    _ = losses.add(loss.failure, after: now - connectedSince)
    host?.lostRelay(wasHosted: candidates.isOnHostedRelay == true, now: now)
    candidates.suggest(
      loss.elsewhere.compactMap { try? Address(dialling: $0) }.shuffled(), beside: resolvedHost)
    candidates.disconnected(
      loss.failure, mayRetry: loss.mayRetry, jitter: .random(in: 0...1), now: now)
  }

  func refusal(now: Instant) -> Failure? { candidates.refusal(now: now) }

  /// Why a join has not succeeded.
  func diagnosis(after timeout: Interval) -> Failure {
    if let problem = denial ?? candidates.problem { return problem }
    guard candidates.isEmpty else {
      return Failure(.unreachable, "no relay answered in \(timeout)")
    }
    return Failure(
      .unreachable,
      discoveryOutage.map { "a relay's address is needed, since \($0)" }
        ?? "no relay was found on the network in \(timeout); start one, or give its address")
  }

  func handle(_ event: DiscoveryEvent) {
    switch event {
    case .found(let sighting):
      guard let address = sighting.address, let advert = try? RelayAdvert(txt: sighting.txt) else {
        return
      }
      guard advert.host == nil || advert.host == host?.tag else { return }
      if advert.host == nil { host?.sawDaemon(now: loop.now) }
      candidates.found(
        advert.id, named: sighting.name, at: address, key: sighting.key,
        isHosted: advert.host != nil, now: loop.now)
    case .lost(let key): candidates.lost(key: key)
    case .unavailable(let cause):
      discoveryOutage = cause
      if usesDiscovery, loop.hasUnadvertisedRelays {
        candidates.guess(Address(host: "127.0.0.1", port: Limits.defaultPort), isHosted: false)
      }
    case .denied(let failure): setDenial(failure)
    case .available:
      discoveryOutage = nil
      if denial != nil { setDenial(nil) }
    case .published, .notPublished, .named: return
    }
    onChange()
  }

  func handle(_ event: SystemEvent) {
    switch event {
    case .background: host?.set(.background, to: true, now: loop.now)
    case .foreground:
      host?.set(.background, to: false, now: loop.now)
      startOver()
    case .networkChanged(let isUp):
      // Only one that goes in mid-session counts, since some Wi-Fi never counts as a network.
      let isLost = exchange(&candidates.hasNetwork, with: isUp) && !isUp && connectedSince != .zero
      if isUp || (isLost && needsNetwork) { host?.set(.networkLost, to: !isUp, now: loop.now) }
      startOver()
    }
    nextAdvance = .zero
    onChange()
  }

  func stop() {
    closeAttempts()
    host?.stop()
  }

  @discardableResult
  private func dial(_ address: Address, for candidate: Address) -> Attempt {
    let attempt = Attempt(candidate, socket: loop.dial(address), now: loop.now)
    if losses.wantsSmallPackets { attempt.socket.useSmallPackets() }
    attempts.append(attempt)
    attempt.socket.handler = { [self] event in
      handle(event, of: attempt)
      onChange()
    }
    return attempt
  }

  private func setDenial(_ failure: Failure?) {
    denial = failure
    host?.set(.noPermission, to: failure != nil, now: loop.now)
    startOver()
  }

  /// What failed before may work now, and an attempt that has had no answer probably never will.
  private func startOver() {
    for attempt in attempts where attempt.certificate == nil { attempt.socket.close() }
    attempts.removeAll { $0.certificate == nil }
    candidates.startOver(stillDialling: attempts.map(\.address))
  }

  private func advance(_ host: Host, now: Instant) {
    if now >= host.deadline { consider(host, now: now) }
    if let (address, id) = host.takeNews(now: now) {
      candidates.guess(address, isHosted: true, id: id)
    }
    if !host.isRunning, !loop.hasUnadvertisedRelays { candidates.dropGuesses() }
  }

  private func consider(_ host: Host, now: Instant) {
    guard candidates.isDeserted, attempts.allSatisfy({ $0.certificate == nil }),
      !candidates.hasUnansweredDaemon || now >= host.patientUntil
    else {
      return host.postpone(now: now)
    }
    for address in host.localAddresses { candidates.guess(address, isHosted: true) }
    host.start(now: now)
  }

  private func closeAttempts() {
    for attempt in attempts { attempt.socket.close() }
    attempts = []
  }

  private func handle(_ event: SocketEvent, of attempt: Attempt) {
    switch event {
    case .secured(let certificate):
      stepped(attempt)
      attempt.certificate = certificate
      guard pins.isEmpty || pins.contains(certificate.relayID) else {
        let failure = Failure(.wrongRelay, "its ID is \(certificate.relayID), which is not trusted")
        return end(attempt, failure, mayRetry: false)
      }
      var random = SystemRandomNumberGenerator()
      attempt.handshake = ClientHandshake(
        credentials, nonce: random.bytes(Hello.nonceBytes), binding: certificate.binding,
        over: attempt.socket)
    case .received(let bytes):
      stepped(attempt)
      switch attempt.handshake?.receive(bytes, over: attempt.socket) {
      case .welcomed(let terms): welcomed(attempt, terms: terms)
      case .refused(let failure, let mayRetry): end(attempt, failure, mayRetry: mayRetry)
      case nil: break
      }
    case .closed(let failure): end(attempt, failure, mayRetry: true)
    case .drained: break
    }
  }

  /// Each step of a handshake earns twice its own time for the next.
  private func stepped(_ attempt: Attempt) {
    let now = loop.now
    let due = now + (now - exchange(&attempt.lastStep, with: now)) * 2
    attempt.deadline = min(max(attempt.deadline, due), attempt.start + Self.timeout + Self.overtime)
    nextStep = max(nextStep, due)
  }

  private func welcomed(_ attempt: Attempt, terms: Terms) {
    attempts.removeAll { $0 === attempt }
    guard let certificate = attempt.certificate,
      candidates.welcomed(by: certificate.relayID, at: attempt.address, now: loop.now)
    else { return attempt.socket.close() }
    closeAttempts()
    connectedSince = loop.now
    resolvedHost =
      attempt.address.isAdvertName ? try? Address(dialling: attempt.socket.remoteAddress).host : nil
    onWelcome(attempt.socket, terms, certificate)
    host?.welcomed(by: certificate.relayID)
  }

  private func end(_ attempt: Attempt, _ failure: Failure, mayRetry: Bool) {
    attempts.removeAll { $0 === attempt }
    attempt.socket.close()
    // A box that is busy may yet take this peer, and one that refuses says more than silence.
    let answer =
      [attempt.earlier, (failure, mayRetry)].compactMap { $0 }.min {
        func rank(_ answer: Answer) -> Int {
          answer.failure.reason == .unreachable ? 2 : answer.mayRetry ? 0 : 1
        }
        return rank($0) < rank($1)
      } ?? (failure, mayRetry)
    let others = attempt.others + attempt.socket.untriedAddresses
    if let address = others.first {
      let next = dial(address, for: attempt.address)
      (next.others, next.earlier, nextAdvance) = (Array(others.dropFirst()), answer, .zero)
    } else if answer.mayRetry {
      candidates.failed(attempt.address, answer.failure, jitter: .random(in: 0...1), now: loop.now)
    } else {
      candidates.refused(
        at: attempt.address, by: attempt.certificate?.relayID, answer.failure, now: loop.now)
    }
  }
}
