import EightwayPlatform
import EightwayRouter
import EightwayWire

/// Keeps a link to each relay that the config names or discovery finds, retrying for ever.
final class LinkDialler {
  private final class Target {
    /// Tried in turn. A discovered relay has one for each interface and IP version.
    var addresses: [(key: String, address: Address)] = []
    var tries = 0
    var nextTry = Instant.zero
    var socket: (any Socket)?
    var connection: Connection?
    /// Where that was dialled, and when.
    var dialled: (address: Address, at: Instant)?
    var lastProblem: Failure?
    var losses = RepeatedLosses()
    var wasEstablished = false
    /// When a discovered relay whose adverts have all gone is given up.
    var expiry = Instant.never
    var liveKeys: Set<String> = []

    var isSteady: Bool { wasEstablished && connection?.isEstablished == true }
  }

  /// A relay that restarts listens before it is seen again, so its address is tried for a while.
  private static let afterAdvert = Interval.seconds(60)

  /// Called when the relay should end its turn.
  var onChange: () -> Void = {}
  /// Told when a relay cannot be linked to, unless the cause is the same as before.
  var onProblem: (Address, Failure) -> Void = { _, _ in }
  /// Told of the likely cause, when a link is lost again and again.
  var onRepeatedLoss: (Address, String) -> Void = { _, _ in }

  private let loop: any EventLoop
  private let router: Router
  private var configured: [Target] = []
  private var discovered: [NodeID: Target] = [:]

  private let leafDial: ((Address) -> any Socket)?

  /// With `leafDial`, its links are leaves, and are made by that instead of over TCP.
  init(router: Router, loop: any EventLoop, leafDial: ((Address) -> any Socket)? = nil) {
    self.leafDial = leafDial
    self.loop = loop
    self.router = router
  }

  var dials: [Status.Dial] {
    let found = discovered.sorted { $0.key < $1.key }.map(\.value).filter { !$0.liveKeys.isEmpty }
    return (configured + found).filter { $0.lastProblem != .ownRelay }.map { target in
      let isLinked = target.connection?.isEstablished == true
      return Status.Dial(
        address: target.addresses[0].address.description, linked: isLinked,
        problem: isLinked ? nil : target.lastProblem?.message)
    }
  }

  /// Links to addresses that are no longer listed are closed, and the rest left as they are.
  func setConfigured(_ addresses: [Address]) {
    var old = configured
    configured = addresses.map { address in
      let kept = old.firstIndex { $0.addresses[0].address == address }.map { old.remove(at: $0) }
      let target = kept ?? Target()
      (target.addresses, target.nextTry) = ([("", address)], .zero)
      return target
    }
    for target in old {
      guard let connection = target.connection.take() else {
        target.socket.take()?.close()
        continue
      }
      router.closed(
        connection, because: Failure(.shutdown, "it is no longer listed"), now: loop.now)
    }
  }

  func found(_ id: NodeID, at address: Address, key: String) {
    guard discovered[id] != nil || discovered.count < Limits.links else { return }
    let target = discovered[id] ?? Target()
    discovered[id] = target
    target.liveKeys.insert(key)
    target.addresses.removeAll { $0.key == key || !target.liveKeys.contains($0.key) }
    target.addresses = (target.addresses.suffix(7) + [(key, address)])
      .sorted { $0.address.host.count < $1.address.host.count }
    target.expiry = .never
    onChange()
  }

  /// Their links last until they fail.
  func loseDiscovered() {
    for key in discovered.values.flatMap(\.liveKeys) { lost(key: key) }
  }

  func lost(key: String) {
    for target in discovered.values
    where target.liveKeys.remove(key) != nil && target.liveKeys.isEmpty {
      target.expiry = loop.now + Self.afterAdvert
    }
  }

  /// Dials what is due, and returns when to call it again.
  func advance(now: Instant) -> Instant {
    var next = Instant.never
    let targets = discovered.isEmpty ? configured : configured + discovered.values
    for target in targets where !target.isSteady {
      if target.connection?.isEstablished == true { target.wasEstablished = true }
      guard let failure = target.connection?.ending, let dialled = target.dialled else { continue }
      if exchange(&target.wasEstablished, with: false),
        let cause = target.losses.add(
          failure, after: now - dialled.at, roundTrip: target.connection?.roundTrip ?? .zero)
      {
        onRepeatedLoss(dialled.address, cause)
      }
      ended(target, at: dialled.address, failure, since: dialled.at)
    }
    for (id, target) in discovered where target.socket == nil && now >= target.expiry {
      discovered[id] = nil
    }
    for target in targets where target.socket == nil && now < target.expiry {
      // Every box may be given the same list.
      if target.lastProblem == .ownRelay { continue }
      if now >= target.nextTry { dial(target) } else { next = min(next, target.nextTry) }
    }
    return next
  }

  /// Established links are the router's to close, with a reason.
  func stop() {
    for target in configured + discovered.values { target.socket.take()?.close() }
  }

  private func dial(_ target: Target) {
    let address = target.addresses[target.tries % target.addresses.count].address
    let socket = leafDial?(address) ?? loop.dial(address)
    if target.losses.wantsSmallPackets { socket.useSmallPackets() }
    target.socket = socket
    socket.handler = { [self] event in
      do throws(Failure) {
        if case .closed(let failure) = event { throw failure }
        if case .secured(let certificate) = event { try link(target, at: address, certificate) }
      } catch {
        socket.close()
        ended(target, at: address, error, since: loop.now)
      }
      onChange()
    }
  }

  private func link(_ target: Target, at address: Address, _ certificate: CertificateSummary)
    throws(Failure)
  {
    guard let socket = target.socket else { return }
    var random = SystemRandomNumberGenerator()
    let start = loop.now
    let connection = try router.link(
      over: socket, to: address.description, nonce: random.bytes(Hello.nonceBytes),
      binding: certificate.binding, isLeaf: leafDial != nil, now: start)
    (target.connection, target.dialled) = (connection, (address, start))
    router.serve(connection, on: socket, loop: loop, onEvent: onChange)
  }

  /// A relay that is down is tried at least once a second, so that after a restart it is linked
  /// before a sender's patience runs out. One that refuses is tried every ten.
  private func ended(
    _ target: Target, at address: Address, _ failure: Failure, since start: Instant
  ) {
    let wasSteady = loop.now - start > .seconds(2)
    (target.socket, target.connection) = (nil, nil)
    target.tries = wasSteady ? 0 : target.tries + 1
    let isRefusal = [.badKey, .version, .invalid, .protocolError].contains(failure.reason)
    let wait = isRefusal ? 10_000 : min(1000, 25 << min(target.tries, 8))
    target.nextTry = loop.now + .milliseconds(.random(in: wait / 2...wait))
    // The end of a link that stood is told by the router.
    if !wasSteady, failure != target.lastProblem, failure != .ownRelay,
      target.tries <= 8 || isRefusal
    {
      onProblem(address, failure)
    }
    target.lastProblem = wasSteady ? nil : failure
  }
}
