import EightwayWire

/// All of a relay's logic, with no socket, clock or random source of its own.
///
/// Give it what happens, call `endTurn` after each round of events, and again at `nextDeadline`.
package final class Router {
  private let context: Context
  private let directory: Directory
  private let rosters: Rosters
  private let federation: Federation
  private let network: Network
  private let connections: Connections
  private let requests: PeerRequests
  private let limiter: AdmissionLimiter

  /// `runID` is random, and differs each time that the relay starts.
  package init(
    id: NodeID, name: DisplayName, runID: RelayRunID, policy: Policy,
    cryptography: any Cryptography,
    flow: FlowLimits = FlowLimits()
  ) {
    context = Context(runID: runID, policy: policy, flow: flow, cryptography: cryptography)
    directory = Directory(context: context)
    rosters = Rosters(context: context, directory: directory, run: runID)
    let grace = Grace(context: context, rosters: rosters)
    let merges = Merges(context: context, rosters: rosters)
    let membership = Membership(context: context, rosters: rosters, grace: grace, merges: merges)
    federation = Federation(
      context: context, directory: directory, membership: membership,
      guests: Guests(context: context, rosters: rosters, grace: grace, merges: merges))
    network = Network(
      own: LinkState(runID: runID, id: id, name: name), context: context, federation: federation)
    limiter = AdmissionLimiter(context: context)
    connections = Connections(
      context: context, directory: directory, membership: membership, network: network,
      limiter: limiter)
    requests = PeerRequests(
      context: context, directory: directory, rosters: rosters, membership: membership,
      limiter: limiter)

    directory.onChange = { [unowned membership] in membership.infoChanged(of: $0) }
    rosters.onDisplaced = { [unowned membership] in membership.displace($0) }
    grace.onAbandoned = { [unowned federation] in federation.reset($0) }
  }

  deinit {
    discardAll(saying: nil)
    context.unflushed = Queue()
  }

  /// `nonce` is fresh randomness, and `binding` the hash of the certificate that was presented.
  package func accept(
    _ transport: any Transport, from address: String, nonce: [UInt8], binding: [UInt8],
    isLeaf: Bool = false, now: Instant
  ) -> Connection {
    context.now = now
    return connections.open(
      transport, address: address,
      phase: .admitting(.awaitingHello(nonce: nonce, binding: binding)), isLeaf: isLeaf)
  }

  /// Starts a link on a connection that this relay has made to another, whose certificate has the
  /// hash `binding`. A *leaf* link carries no transit and is not flooded, so a fleet of any size
  /// can have them. Both ends must agree on that.
  package func link(
    over transport: any Transport, to address: String, nonce: [UInt8], binding: [UInt8],
    isLeaf: Bool = false, now: Instant
  ) throws(Failure) -> Connection {
    context.now = now
    guard let key = context.policy.linkKeys.first else {
      throw Failure(.badKey, "there is no link key")
    }
    let greeting = try LinkGreeting(key: key, nonce: nonce, binding: binding)
    let connection = connections.open(
      transport, address: address, phase: .greeting(greeting), isLeaf: isLeaf)
    connection.send(asDialler: .hello(greeting.hello))
    return connection
  }

  package func receive(_ bytes: UnsafeRawBufferPointer, on connection: Connection, now: Instant) {
    context.now = now
    // Bytes do not extend the time for a handshake, or trickling them would.
    if connection.isEstablished { connection.lastHeard = now }
    context.totals.receivedBytes += bytes.count
    var input = ByteReader(bytes, pool: context.pool)
    do {
      while try handleNext(from: &input, on: connection) {}
    } catch {
      connections.refuse(connection, error)
    }
    if connection.reserveInput(), context.memory.isInputOver,
      connection.reserved > context.flow.congestion
    {
      connections.makeRoom(forFrameOn: connection)
    }
  }

  /// Takes one datagram from a path that belongs to `connection`, or to none yet. Returns whose it is.
  package func receive(
    datagram: UnsafeRawBufferPointer, over path: any Transport, on connection: Connection?,
    now: Instant
  ) -> Connection? {
    context.now = now
    context.totals.receivedBytes += datagram.count
    var (input, reader, connection) = (
      ByteReader(datagram, pool: context.pool), FrameReader(), connection
    )
    while let frame = try? reader.next(PeerFrame.self, from: &input, limit: Limits.datagramBytes) {
      if case .probe(let token, _) = frame, connection == nil {
        connection = context.datagramTokens[token]
      }
      if let connection, connection.peer != nil {
        requests.handle(datagram: frame, over: path, on: connection)
      }
    }
    return connection
  }

  /// The transport's backlog has shrunk.
  package func drained(_ connection: Connection) { connection.needsFlush() }

  package func closed(_ connection: Connection, because failure: Failure, now: Instant) {
    context.now = now
    connections.close(connection, because: failure, saysWhy: false)
  }

  /// Takes the TXT record of a peer's advert.
  package func discovered(_ advert: TXTRecord, now: Instant) {
    context.now = now
    directory.discovered(advert)
  }

  /// Acts on deadlines, then writes: once to each connection, for all that the turn brought it.
  package func endTurn(now: Instant) {
    context.now = now
    context.timers.fire(through: now)
    while true {
      network.updateRoutes()
      connections.announce(federation.reachableRelays)
      while let remote = context.unflushedRemotes.dequeue() { network.flush(remote) }
      guard !context.unflushed.isEmpty else { return }
      while let connection = context.unflushed.dequeue() {
        connection.flush()
        guard connection.isOverloaded else { continue }
        connections.refuse(connection, Failure(.slow, "the other end is not reading"))
      }
    }
  }

  /// Returns the services whose new `mesh_size` or `when_full` could not be applied.
  package func reload(_ policy: Policy, now: Instant) -> [ServiceType] {
    context.now = now
    return Reload(
      context: context, rosters: rosters, connections: connections, federation: federation
    )
    .apply(policy)
  }

  /// What other relays are told of this one.
  package func present(id: NodeID, port: UInt16) {
    network.setID(id)
    network.port = port
  }

  /// Sends every peer away, naming the neighbours that have its service. Links stay up, so that
  /// the peers keep their seats as they arrive there.
  package func drain(now: Instant) {
    context.now = now
    for connection in connections.all where connection.link == nil {
      if let peer = connection.peer {
        connection.send(.elsewhere(network.addresses(serving: peer.service)))
      }
      connections.close(connection, because: .stopping)
    }
  }

  /// Whether any member is yet to turn up at another relay, and could.
  package var hasPeersToHandOver: Bool { rosters.ownCount > 0 && network.hasDirectLinks }

  /// Tells every client to come back later. Nobody is reported as having left.
  package func shutDown(now: Instant) {
    discardAll(saying: .stopping)
    context.now = now
    while let connection = context.unflushed.dequeue() { connection.flush() }
  }

  package var nextDeadline: Instant { context.timers.next }

  package func takeNotices() -> [Notice] { exchange(&context.notices, with: []) }

  /// Its lists stop once they have `limit` peers.
  package func status(listing limit: Int) -> StatusSnapshot {
    StatusReader(
      context: context, directory: directory, rosters: rosters, network: network,
      connections: connections, limiter: limiter
    ).take(listing: limit)
  }

  package var drops: [DropReason: Int] { context.drops }

  // For the simulation to check.
  package var heldBytes: Int { context.memory.replay + context.memory.input }
  package var pendingCount: Int { directory.pending.count }
  /// Those of other relays too.
  package var members: [MemberRecord] {
    rosters.members.values.filter { !$0.isShadowed }.map { member in
      var record = member.record
      record.session = member.session.id
      return record
    }
  }
  package var reachableRelays: [NodeID] { federation.reachableRelays.ids }

  /// Returns false once there is no whole frame left.
  private func handleNext(from input: inout ByteReader, on connection: Connection) throws(Failure)
    -> Bool
  {
    switch connection.phase {
    case .attached(let peer):
      guard let frame = try connection.read(PeerFrame.self, from: &input) else { return false }
      try requests.handle(frame, from: peer, on: connection)
    case .linked(let link):
      guard let frame = try connection.read(LinkFrame.self, from: &input) else { return false }
      try network.handle(frame, on: link)
      if case .close(let failure) = frame {
        connections.close(connection, because: failure, saysWhy: false)
      }
    case .admitting(let admission):
      guard let frame = try connection.read(PeerFrame.self, from: &input) else { return false }
      try connections.admit(connection, at: admission, with: frame)
    case .greeting(let greeting):
      guard let frame = try connection.read(RelayFrame.self, from: &input) else { return false }
      connections.greet(connection, at: greeting, with: frame)
    case .closed:
      return false
    }
    return true
  }

  private func discardAll(saying failure: Failure?) {
    connections.discardAll(saying: failure)
    network.discardAll()
    rosters.discardAll()
    federation.discardAll()
    context.unflushedRemotes = Queue()
    context.delayedFlushes.discardAll()
  }
}

extension Failure {
  fileprivate static let stopping = Failure(.shutdown, "the relay is stopping")
}
