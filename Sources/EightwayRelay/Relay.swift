import EightwayPlatform
import EightwayRouter
import EightwayWire

/// A `Router` joined to a platform. All of its state belongs to the loop's thread.
package final class Relay: @unchecked Sendable {
  package let id: NodeID
  package private(set) var address: Address

  private let loop: any EventLoop
  private let cryptography: any Cryptography
  private let router: Router
  private let dialler: LinkDialler
  private let binding: [UInt8]
  /// The link keys, if this relay links to those that it discovers.
  private let discoveryKeys: [SharedKey]
  private var log: RelayLog
  private var alarm: (any Alarm)?
  private var listener: (any Listener)?
  private var discoveries: [any Discovery] = []

  /// `write` is called on the loop, so it must not block.
  package static func start(
    _ settings: RelaySettings, certificate: any Certificate, on platform: any Platform,
    log write: @escaping @Sendable (LogLevel, String) -> Void
  ) async throws -> Relay {
    try await platform.loop.run {
      try Relay(settings, certificate: certificate, on: platform, log: RelayLog(write: write))
    }
  }

  /// Withdraws the advert and tells clients to come back later.
  package func stop() async {
    try? await loop.run { [self] in
      for discovery in exchange(&discoveries, with: []) { discovery.stop() }
      listener.take()?.close()
      alarm.take()?.cancel()
      router.shutDown(now: loop.now)
      dialler.stop()
      log.stopped(drops: router.drops)
    }
  }

  private init(
    _ settings: RelaySettings, certificate: any Certificate, on platform: any Platform,
    log: RelayLog
  ) throws(Failure) {
    id = certificate.summary.relayID
    binding = certificate.summary.binding
    address = settings.listen
    loop = platform.loop
    cryptography = platform.cryptography
    discoveryKeys = settings.discoversLinks ? settings.policy.linkKeys : []
    self.log = log
    router = Router(
      id: id, name: settings.name, node: .random(in: 0 ... .max), policy: settings.policy,
      cryptography: cryptography)
    dialler = LinkDialler(addresses: settings.links, router: router, loop: loop)

    let listener = try loop.listen(on: settings.listen, presenting: certificate, accept: accept)
    self.listener = listener
    address = listener.address
    let alarm = loop.makeAlarm(endTurn)
    self.alarm = alarm
    dialler.onChange = alarm.ringThisTurn
    dialler.onProblem = { [unowned self] in self.log.cannotLink(to: $0, $1) }
    self.log.started(settings, id: id, address: address)
    if settings.usesDiscovery { startDiscovery(as: settings.name) }
    alarm.ringThisTurn()
  }

  private func startDiscovery(as name: DisplayName) {
    let peers = loop.startDiscovery(
      browsing: BrowseRequest(type: PeerAdvert.type, wantsAddresses: false), handler: handlePeers)
    let tag = discoveryKeys.first?.tag(for: id.description, using: cryptography)
    peers.publish(
      Publication(
        name: name.text, type: RelayAdvert.type, port: address.port,
        txt: RelayAdvert(id: id, linkTag: tag).txt, isLocalOnly: address.isLoopback))
    discoveries = [peers]
    guard tag != nil else { return }
    // A client of its own, so that a flood of peers' adverts cannot crowd out the relays'.
    discoveries.append(
      loop.startDiscovery(
        browsing: BrowseRequest(type: RelayAdvert.type, wantsAddresses: true), handler: handleRelays
      ))
  }

  private func accept(_ socket: any Socket) {
    var random = SystemRandomNumberGenerator()
    // The router has the socket from now, so that its time limit covers the TLS handshake too.
    let connection = router.accept(
      socket, from: socket.remoteAddress, nonce: random.bytes(Hello.nonceBytes), binding: binding,
      now: loop.now)
    router.serve(connection, on: socket, loop: loop) { [self] in alarm?.ringThisTurn() }
    alarm?.ringThisTurn()
  }

  private func handlePeers(_ event: DiscoveryEvent) {
    guard case .found(let sighting) = event else { return log.record(event) }
    router.discovered(sighting.txt, now: loop.now)
    alarm?.ringThisTurn()
  }

  private func handleRelays(_ event: DiscoveryEvent) {
    if case .lost(let key) = event { dialler.lost(key: key) }
    guard case .found(let sighting) = event, let address = sighting.address,
      let advert = try? RelayAdvert(txt: sighting.txt), let tag = advert.linkTag
    else { return }
    guard
      discoveryKeys.contains(where: {
        $0.tag(for: advert.id.description, using: cryptography) == tag
      })
    else { return log.otherLinkKey(of: advert.id, at: address) }
    // Each sees the other, and one link is enough.
    guard id < advert.id else { return }
    dialler.found(advert.id, at: address, key: sighting.key)
    alarm?.ringThisTurn()
  }

  private func endTurn() {
    let now = loop.now
    router.endTurn(now: now)
    for notice in router.takeNotices() { log.record(notice) }
    log.summarize(drops: router.drops, now: now)
    alarm?.set(to: min(router.nextDeadline, log.nextSummary, dialler.advance(now: now)))
  }
}
