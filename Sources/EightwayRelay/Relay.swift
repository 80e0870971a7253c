import EightwayPlatform
import EightwayRouter
import EightwayWire

/// A `Router` joined to a platform. All of its state belongs to the loop's thread.
package final class Relay: @unchecked Sendable {
  package let id: NodeID
  package private(set) var address: Address

  private let loop: any EventLoop
  private let router: Router
  private let binding: [UInt8]
  private var log: RelayLog
  private var alarm: (any Alarm)?
  private var listener: (any Listener)?
  private var discovery: (any Discovery)?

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
      discovery.take()?.stop()
      listener.take()?.close()
      alarm.take()?.cancel()
      router.shutDown(now: loop.now)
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
    self.log = log
    router = Router(
      policy: settings.policy, run: .random(in: 0 ... .max), cryptography: platform.cryptography)

    let listener = try loop.listen(on: settings.listen, presenting: certificate, accept: accept)
    self.listener = listener
    address = listener.address
    alarm = loop.makeAlarm(endTurn)
    self.log.started(settings, id: id, address: address)
    guard settings.usesDiscovery else { return }
    discovery = loop.startDiscovery(
      browsing: BrowseRequest(type: PeerAdvert.type, wantsAddresses: false), handler: handle)
    discovery?.publish(
      Publication(
        name: settings.name.text, type: RelayAdvert.type, port: address.port,
        txt: RelayAdvert(id: id).txt, isLocalOnly: address.isLoopback))
  }

  private func accept(_ socket: any Socket) {
    var random = SystemRandomNumberGenerator()
    // The router has the socket from now, so that its time limit covers the TLS handshake too.
    let connection = router.accept(
      socket, from: socket.remoteAddress, nonce: random.bytes(Hello.nonceBytes), binding: binding,
      now: loop.now)
    socket.handler = { [self] event in
      switch event {
      case .received(let bytes): router.receive(bytes, on: connection, now: loop.now)
      case .drained: router.drained(connection)
      case .closed: router.closed(connection, now: loop.now)
      case .secured: break
      }
      alarm?.ringThisTurn()
    }
    alarm?.ringThisTurn()
  }

  private func handle(_ event: DiscoveryEvent) {
    guard case .found(let sighting) = event else { return log.record(event) }
    router.discovered(sighting.txt, now: loop.now)
    alarm?.ringThisTurn()
  }

  private func endTurn() {
    let now = loop.now
    router.endTurn(now: now)
    for notice in router.takeNotices() { log.record(notice) }
    log.summarize(drops: router.drops, now: now)
    alarm?.set(to: min(router.nextDeadline, log.nextSummary))
  }
}
