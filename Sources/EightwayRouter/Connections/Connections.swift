import EightwayWire

/// The course of a connection: opened, admitted, attached to a peer or made a link, and closed.
final class Connections {
  private let context: Context
  private let directory: Directory
  private let membership: Membership
  private let network: Network
  private let limiter: AdmissionLimiter
  private var open = BoundedMap<ObjectIdentifier, Connection>(capacity: .max)
  private var attachedCount = 0
  private var reachableRelays = ReachableRelays([])

  init(
    context: Context, directory: Directory, membership: Membership, network: Network,
    limiter: AdmissionLimiter
  ) {
    self.context = context
    self.directory = directory
    self.membership = membership
    self.network = network
    self.limiter = limiter
  }

  var all: [Connection] { open.values }
  var count: Int { open.count }

  func open(_ transport: any Transport, address: String, phase: Connection.Phase, isLeaf: Bool)
    -> Connection
  {
    let connection = Connection(over: transport, address: address, phase: phase, context: context)
    connection.isLeaf = isLeaf
    open.insert(connection, for: ObjectIdentifier(connection))
    connection.timer = Timer { [unowned self, unowned connection] in keepAlive(connection) }
    keepAlive(connection)
    guard case .admitting = phase else { return connection }
    do {
      if let displaced = try limiter.enter(connection) { refuse(displaced, limiter.crowded) }
    } catch {
      connection.phase = .admitting(.turnedAway(error))
      if let oldest = limiter.turnAway(connection) { refuse(oldest, error) }
    }
    return connection
  }

  /// Handles a frame from a connection that has come in and is not established yet.
  func admit(_ connection: Connection, at admission: Admission, with frame: PeerFrame)
    throws(Failure)
  {
    switch (admission, frame) {
    case (_, .ping):
      break
    case (_, .hello(let hello)) where connection.isLeaf && hello.role != Hello.linkRole:
      throw .violation("only relays may come this way")
    case (.admitted(let admitted), .attach(let run, let number, let name, let info, let features)):
      let statement = try info.asStatement()
      let terms = try context.policy.admit(to: admitted.service, with: admitted.key).terms
      let peer = directory.peer(admitted, run: run, name: name)
      defer { directory.forgetIfIdle(peer) }
      try attach(connection, to: peer, number: number)
      peer.credential = admitted.key
      peer.features = features ?? .unstated
      if features != nil { connection.send(.features(.relay)) }
      if terms != admitted.terms { connection.send(.terms(terms)) }
      directory.tell(peer, statement)
    default:
      var admission = admission
      connection.send(try admission.handle(frame, in: context))
      connection.phase = .admitting(admission)
      if case .link(let key) = admission { network.open(connection, key: key) }
    }
    if connection.isEstablished { limiter.established(connection) }
  }

  /// Handles a frame from a relay that this one has dialled.
  func greet(_ connection: Connection, at greeting: LinkGreeting, with frame: RelayFrame) {
    var greeting = greeting
    do {
      guard let answer = try greeting.handle(frame, using: context.cryptography) else {
        return network.open(connection, key: greeting.key)
      }
      connection.phase = .greeting(greeting)
      connection.send(asDialler: answer)
    } catch {
      close(connection, because: error, saysWhy: false)
    }
  }

  /// Tells peers, and the operator, when the relays within reach have changed.
  func announce(_ news: ReachableRelays) {
    guard news != reachableRelays else { return }
    if news.ids != reachableRelays.ids { context.notices.append(.reachable(count: news.ids.count)) }
    reachableRelays = news
    for connection in open.values {
      if let peer = connection.peer { connection.send(.linked(news.ids(for: peer.service))) }
    }
  }

  func refuse(_ connection: Connection, _ failure: Failure) {
    guard !connection.isClosed else { return }
    context.refused(connection, failure)
    close(connection, because: failure)
  }

  /// A frame has begun to arrive that there is no memory for. Those who have taken too long over
  /// theirs make way, and failing that the newcomer is put off, so that some always finish.
  func makeRoom(forFrameOn newcomer: Connection) {
    for other in all
    where other.reserved > context.flow.congestion && other.peer != nil
      && context.now >= other.frameStart + other.timeout
    {
      refuse(other, context.memory.failure)
    }
    if context.memory.isInputOver { refuse(newcomer, context.memory.failure) }
  }

  func close(_ connection: Connection, because failure: Failure, saysWhy: Bool = true) {
    let phase = connection.phase
    discard(connection, because: failure, saysWhy: saysWhy)
    if case .linked(let link) = phase { network.closed(link, because: failure) }
    guard case .attached(let peer) = phase else { return }
    let isNewest = peer.connection === connection
    if isNewest { peer.connection = nil }
    let isMoving = !isNewest || failure.reason == .shutdown
    for slot in connection.slots { membership.detach(slot.member, isMoving: isMoving) }
    directory.forgetIfIdle(peer)
  }

  func discardAll(saying failure: Failure?) {
    for connection in open.values {
      connection.peer?.connection = nil
      connection.onClose = nil
      discard(connection, because: failure ?? Failure(.shutdown, ""), saysWhy: failure != nil)
    }
  }

  private func attach(_ connection: Connection, to peer: Peer, number: Int) throws(Failure) {
    guard number > peer.attachment else { throw .superseded }
    let isIn = peer.connection != nil || !peer.members.isEmpty
    guard isIn || attachedCount < context.policy.limits.peers else {
      throw context.peerLimitFailure
    }
    let older = exchange(&peer.connection, with: connection)
    peer.attachment = number
    connection.phase = .attached(peer)
    connection.lastHeard = context.now
    attachedCount += 1
    if let older { close(older, because: .superseded) }
    if !reachableRelays.ids.isEmpty {
      connection.send(.linked(reachableRelays.ids(for: peer.service)))
    }
  }

  private func discard(_ connection: Connection, because failure: Failure, saysWhy: Bool) {
    guard !connection.isClosed else { return }
    if saysWhy {
      let passing: [Reason] = [.busy, .slow, .timeout, .shutdown, .superseded]
      connection.send(.close(failure, mayRetry: passing.contains(failure.reason)))
    }
    if connection.peer != nil { attachedCount -= 1 }
    connection.phase = .closed
    _ = connection.reserveInput()
    connection.expectDatagrams(with: nil)
    limiter.leave(connection)
    context.notices.append(.closed(address: connection.address, failure))
    connection.needsFlush()
    if let timer = connection.timer { context.timers.cancel(timer) }
    open.remove(ObjectIdentifier(connection))
    connection.onClose.take()?(failure)
  }

  private func keepAlive(_ connection: Connection) {
    guard let timer = connection.timer, let next = connection.keepAlive() else {
      guard connection.isEstablished else {
        return refuse(connection, Failure(.timeout, "no handshake within \(connection.timeout)"))
      }
      return close(connection, because: Failure(.timeout, "silent for \(connection.timeout)"))
    }
    if context.memory.isOutputOver, connection.peer != nil, connection.isUnread {
      return refuse(connection, Failure(.slow, "the peer is not reading, and memory is short"))
    }
    context.timers.set(timer, to: next)
  }
}
