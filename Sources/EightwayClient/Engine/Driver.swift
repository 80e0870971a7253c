import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// The loop's side of a `ServiceClient`: its socket, its dialling, its advert and its one alarm.
/// It belongs to the loop's thread, and lives until the client's last session has ended.
final class Driver: @unchecked Sendable {
  private let client: ServiceClient
  private let loop = platform.loop
  private let name: DisplayName
  private let id: NodeID
  private let dialler: Dialler
  private var alarm: (any Alarm)?
  private var discovery: (any Discovery)?
  private var transport: StagedTransport?
  private var advertisedVersion: Int?

  init(_ client: ServiceClient, name: DisplayName, signer: any Signer) {
    self.client = client
    self.name = name
    id = platform.cryptography.id(ofPublicKey: signer.publicKey)
    dialler = Dialler(route: client.route, signer: signer)
  }

  func start() {
    alarm = loop.makeAlarm(endTurn)
    dialler.onChange = { [unowned self] in alarm?.ringThisTurn() }
    dialler.onWelcome = { [unowned self] in adopt($0, terms: $1) }
    client.update { $0.requestTurn = { [self] in alarm?.ringThisTurn() } }
    let route = client.route
    if route.addresses.isEmpty || route.advertises {
      let request = BrowseRequest(type: RelayAdvert.type, wantsAddresses: true)
      discovery = loop.startDiscovery(
        browsing: route.addresses.isEmpty ? request : nil, handler: dialler.handle)
    }
    alarm?.ringThisTurn()
  }

  private func adopt(_ socket: any Socket, terms: Terms) {
    let staged = StagedTransport(socket)
    transport = staged
    socket.handler = { [self] event in
      client.update { state in
        state.isTurnRequested = true
        if case .received(let bytes) = event { state.core.receive(bytes, now: loop.now) }
        if case .closed(let failure) = event { state.core.closed(failure, now: loop.now) }
      }
      alarm?.ringThisTurn()
    }
    client.update { $0.core.attach(staged, terms: terms, now: loop.now) }
  }

  private func endTurn() {
    let now = loop.now
    let (deadline, info, linked, isClosed) = client.update { state in
      expireJoins(&state, now: now)
      if let loss = state.core.endTurn(now: now) { dialler.lost(loss, now: now) }
      if let refusal = dialler.refusal(now: now) { state.core.fail(refusal) }
      state.isTurnRequested = false
      state.isClosed = state.core.stays.isEmpty
      let deadline = state.joins.reduce(state.core.nextDeadline) { min($0, $1.deadline) }
      return (deadline, state.core.info, state.core.linkedRelays, state.isClosed)
    }
    if transport?.writeOut() == true { alarm?.ringThisTurn() }
    guard !isClosed else { return stop() }
    advertise(info)
    alarm?.set(to: min(deadline, dialler.advance(linked: linked, now: now)))
  }

  private func expireJoins(_ state: inout ServiceClient.State, now: Instant) {
    for join in state.joins where join.stay.mesh == nil && now >= join.deadline {
      state.core.abandon(join.stay, dialler.diagnosis(after: join.timeout))
    }
    state.joins.removeAll { $0.stay.mesh != nil || $0.stay.ending != nil }
  }

  private func advertise(_ info: VersionedInfo) {
    let route = client.route
    guard route.advertises, advertisedVersion != info.version else { return }
    advertisedVersion = info.version
    var advert = PeerAdvert(
      id: id, service: route.service, name: name.text,
      version: info.source == .nowhere ? nil : info.version, info: info.info)
    if let key = route.key { advert = advert.tagged(with: key, using: platform.cryptography) }
    // A peer listens on no port: its advert only carries the TXT record.
    discovery?.publish(
      Publication(
        name: "\(route.service)-\(id)", type: PeerAdvert.type, port: 0, txt: advert.txt,
        isLocalOnly: false))
  }

  private func stop() {
    dialler.stop()
    discovery.take()?.stop()
    transport.take()?.close()
    client.update { $0.requestTurn = nil }
    alarm.take()?.cancel()
  }
}

/// Holds what the core writes until the lock is released, so that the app can go on sending while
/// the loop encrypts.
private final class StagedTransport: Transport {
  private let socket: any Socket
  private var staged: [Outbox] = []
  private var stagedCount = 0

  init(_ socket: any Socket) { self.socket = socket }

  var backlog: Int { socket.backlog + stagedCount }

  func write(_ outbox: inout Outbox) {
    stagedCount += outbox.count
    staged.append(outbox)
    outbox = Outbox()
  }

  func close() { socket.close() }

  /// Returns whether the core may have stopped for want of room that there now is.
  func writeOut() -> Bool {
    let before = backlog
    for index in staged.indices { socket.write(&staged[index]) }
    staged.removeAll(keepingCapacity: true)
    stagedCount = 0
    return before >= FlowLimits().congestion && backlog < before
  }
}
