import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// Whoever shares a `PeerCore` with its `Driver`, which touches it only inside these calls.
package protocol CoreOwner: AnyObject {
  func withCore(_ body: () -> Void)
  /// Calls `turn`, and returns when it next needs one; nil stops the driver for good.
  func takeTurn(of driver: Driver, at now: Instant, _ turn: () -> Void) -> Instant?
}

/// The loop's side of a client: its socket, its dialling, its advert and its one alarm. It belongs
/// to the loop's thread.
package final class Driver: @unchecked Sendable {
  private let owner: any CoreOwner
  private let core: PeerCore
  private let settings: ConnectionSettings
  private let loop: any EventLoop
  private let name: DisplayName
  private let id: NodeID
  private let dialler: Dialler
  private var alarm: (any Alarm)?
  private var discovery: (any Discovery)?
  private var transport: StagedTransport?
  private var datagrams: DatagramDialler?
  private var advertisedVersion: Int?
  private var system: SystemWatch?

  package init(
    for owner: any CoreOwner, core: PeerCore, settings: ConnectionSettings, name: DisplayName,
    signer: any Signer, on loop: any EventLoop
  ) {
    self.loop = loop
    (self.owner, self.core, self.settings, self.name) = (owner, core, settings, name)
    id = platform.cryptography.id(ofPublicKey: signer.publicKey)
    dialler = Dialler(settings: settings, signer: signer, on: loop)
  }

  package func start() {
    alarm = loop.makeAlarm(endTurn)
    dialler.onChange = { [unowned self] in wake() }
    dialler.onWelcome = { [unowned self] in adopt($0, terms: $1, certificate: $2) }
    if settings.addresses.isEmpty || settings.publishesInfo {
      let request = BrowseRequest(type: RelayAdvert.type, wantsAddresses: true)
      discovery = loop.startDiscovery(
        browsing: settings.addresses.isEmpty ? request : nil, handler: dialler.handle)
    }
    system = loop.watchSystem { [unowned self] event in
      // A socket that has been through a suspension is probably dead, but may take long to say so.
      if case .foreground = event {
        drop(because: "the app was suspended")
      }
      dialler.handle(event)
    }
    wake()
  }

  package func wake() { alarm?.ringThisTurn() }

  var isHosting: Bool { dialler.isHosting }
  var lastingRefusal: Failure? { dialler.lastingRefusal }

  /// Cuts the connection, as a network might.
  package func drop(because cause: String = "the connection was cut") {
    owner.withCore { core.closed(Failure(.unreachable, cause), now: loop.now) }
    wake()
  }

  /// A join's deadline, put off while a distant relay is answering.
  func extend(_ deadline: Instant) -> Instant {
    min(max(deadline, dialler.nextStep), deadline + Dialler.overtime)
  }

  /// Why a join has not succeeded.
  package func diagnosis(after timeout: Interval) -> Failure { dialler.diagnosis(after: timeout) }

  package func endTurn() {
    guard alarm != nil else { return }
    let now = loop.now
    var (deadline, linked, info) = (Instant.never, [NodeID](), VersionedInfo?.none)
    var (wantsDatagrams, isOnline) = (false, false)
    let wanted = owner.takeTurn(of: self, at: now) {
      if let loss = core.endTurn(now: now) { dialler.lost(loss, now: now) }
      if !core.isOnline, let refusal = dialler.refusal(now: now) { core.fail(refusal) }
      (deadline, linked, wantsDatagrams) = (
        core.nextDeadline, core.linkedRelays, core.wantsDatagrams
      )
      if settings.publishesInfo { info = core.info }
      isOnline = core.isOnline
    }
    if transport?.writeOut() == true { wake() }
    guard let wanted else { return stop() }
    info.map(advertise)
    discovery?.setNeed(!isOnline ? .urgent : dialler.isHosting ? .occasional : .none)
    if wantsDatagrams { datagrams?.dialIfDue(now: now) }
    alarm?.set(to: min(wanted, deadline, dialler.advance(linked: linked, now: now)))
  }

  private func adopt(_ socket: any Socket, terms: Terms, certificate: CertificateSummary) {
    let staged = StagedTransport(socket)
    transport = staged
    socket.handler = { [self] event in
      switch event {
      case .received(let bytes): tell { core.receive(bytes, now: loop.now) }
      case .closed(let failure): tell { core.closed(failure, now: loop.now) }
      case .drained, .secured: wake()
      }
    }
    owner.withCore { core.attach(staged, terms: terms, now: loop.now) }

    exchange(&datagrams, with: DatagramDialler(beside: socket, presenting: certificate))?.close()
    datagrams?.onOpen = { [unowned self] socket in
      var random = SystemRandomNumberGenerator()
      tell { core.attach(datagrams: socket, token: random.bytes(Hello.nonceBytes), now: loop.now) }
    }
    datagrams?.onDatagram = { [unowned self] bytes in
      tell { core.receive(datagram: bytes, now: loop.now) }
    }
  }

  private func tell(_ news: () -> Void) {
    var wantsTurn = false
    owner.withCore {
      news()
      wantsTurn = core.wantsTurn
    }
    if wantsTurn { wake() }
  }

  private func advertise(_ info: VersionedInfo) {
    guard advertisedVersion != info.version else { return }
    advertisedVersion = info.version
    var advert = PeerAdvert(
      id: id, service: settings.service, name: name.text,
      version: info.source == .nowhere ? nil : info.version, info: info.info)
    if let key = settings.key { advert = advert.tagged(with: key, using: platform.cryptography) }
    // A peer listens on no port: its advert only carries the TXT record.
    discovery?.publish(
      Publication(
        name: "\(settings.service)-\(id)", type: PeerAdvert.type, port: 0, txt: advert.txt))
  }

  private func stop() {
    dialler.stop()
    datagrams.take()?.close()
    discovery.take()?.stop()
    transport.take()?.close()
    system.take()?.cancel()
    alarm.take()?.cancel()
  }
}
