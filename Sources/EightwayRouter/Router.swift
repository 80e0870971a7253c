import EightwayWire

/// All of a relay's logic, with no socket, clock or random source of its own.
///
/// Give it what happens, call `endTurn` after each round of events, and again at `nextDeadline`.
///
/// Calls go only down from here. A part that wants membership changed returns an input, which
/// waits in `work` until `drainWork` gives it to the table and hands out the changes.
package final class Router {
  let context: Context
  let connections: Connections
  let directory: Directory
  let delivery: Delivery
  let federation: Federation
  let network: Network
  private(set) var table: MemberTable

  /// What this relay's peers were last told of the others.
  var announcedRelays = ReachableRelays([])
  var datagramTokens: [[UInt8]: Connection] = [:]
  private var work = Queue<MembershipInput>()

  /// `runID` is random, and differs each time that the relay starts.
  package init(
    id: NodeID, name: DisplayName, runID: RelayRunID, policy: Policy,
    cryptography: any Cryptography, flow: FlowLimits = FlowLimits()
  ) {
    context = Context(runID: runID, policy: policy, flow: flow, cryptography: cryptography)
    connections = Connections(context: context)
    directory = Directory(context: context)
    delivery = Delivery(context: context)
    federation = Federation(directory: directory, delivery: delivery, context: context)
    network = Network(own: LinkState(runID: runID, id: id, name: name), context: context)
    table = MemberTable(runID: runID, policy: policy)
  }

  /// A connection and its role hold each other until it is closed.
  deinit { closeAll(because: .stopping, saysWhy: false) }

  // MARK: Events

  package func receive(_ bytes: UnsafeRawBufferPointer, on connection: Connection, now: Instant) {
    context.now = now
    // Bytes do not extend the time for a handshake, or trickling them would.
    if connection.isEstablished { connection.lastHeard = now }
    context.totals.receivedBytes += bytes.count
    var input = ByteReader(bytes, pool: context.pool)
    do {
      while try handleNext(from: &input, on: connection) { drainWork() }
    } catch {
      refuse(connection, error)
    }
    if connection.reserveInput(), context.memory.isInputOver,
      connection.reserved > context.flow.congestion
    {
      makeRoom(forFrameOn: connection)
    }
    drainWork()
  }

  /// The transport's backlog has shrunk.
  package func drained(_ connection: Connection) { connection.needsFlush() }

  package func closed(_ connection: Connection, because failure: Failure, now: Instant) {
    context.now = now
    close(connection, because: failure, saysWhy: false)
    drainWork()
  }

  /// Acts on deadlines, then writes: once to each connection, for all that the turn brought it.
  package func endTurn(now: Instant) {
    context.now = now
    while nextDeadline <= now { handleDeadlines() }
    while true {
      updateRoutes()
      announceReachableRelays()
      while let remote = federation.unflushed.next() { flush(remote) }
      guard !connections.unflushed.isEmpty else { return }
      while let connection = connections.unflushed.next() { flush(connection) }
    }
  }

  package var nextDeadline: Instant {
    min(
      min(connections.nextDeadline, table.nextDeadline), directory.nextDeadline,
      min(delivery.nextDeadline, federation.nextDeadline))
  }

  package func takeNotices() -> [Notice] { exchange(&context.notices, with: []) }

  // MARK: The queue of work

  func submit(_ input: MembershipInput) { work.append(input) }
  func submit(_ inputs: [MembershipInput]) { for input in inputs { work.append(input) } }

  /// Runs after each frame, since the next frame may depend on this one.
  func drainWork() {
    while let input = work.dequeue() {
      for change in table.apply(input, now: context.now) { handOut(change) }
    }
  }

  private func handOut(_ change: MembershipChange) {
    switch change {
    case .admitted(let join, let seat):
      guard let connection = directory[join.peer]?.connection else { return }
      delivery.openSlot(join.request, to: seat, on: connection)
    case .refused(let join, let failure, let closesConnection):
      guard let peer = directory[join.peer]?.connection else { return }
      guard !closesConnection else { return refuse(peer.connection, failure) }
      peer.refuse(slot: join.request.slot, failure)
    case .roster(let change):
      delivery.apply(change)
    case .federation(let change):
      submit(federation.apply(change, of: table))
    case .peerIdle(let run):
      if let peer = directory[run] { forgetIfIdle(peer) }
    case .notice(let notice):
      if case .joined(let record) = notice, !record.session.name.isNearby {
        context.totals.joins += 1
      }
      context.notices.append(notice)
    }
  }

  /// Returns false once there is no whole frame left.
  private func handleNext(from input: inout ByteReader, on connection: Connection) throws(Failure)
    -> Bool
  {
    switch connection.role {
    case .peer(let peer):
      guard let frame = try connection.read(PeerFrame.self, from: &input) else { return false }
      try handle(frame, from: peer)
    case .link(let link):
      guard let frame = try connection.read(LinkFrame.self, from: &input) else { return false }
      try handle(frame, on: link)
    case .admitting(let admission):
      guard let frame = try connection.read(PeerFrame.self, from: &input) else { return false }
      try handshake(connection, at: admission, with: frame)
    case .greeting(let greeting):
      guard let frame = try connection.read(RelayFrame.self, from: &input) else { return false }
      greet(connection, at: greeting, with: frame)
    case .closed:
      return false
    }
    return true
  }

  private func handleDeadlines() {
    while let (connection, failure, isRefusal) = connections.nextOverdue() {
      if isRefusal { refuse(connection, failure) } else { close(connection, because: failure) }
    }
    submit(directory.handleDeadlines())
    submit(federation.handleDeadlines(table))
    if table.nextDeadline <= context.now { submit(.deadline) }
    drainWork()
    delivery.handleDeadlines()
  }

  private func flush(_ connection: Connection) {
    switch connection.role {
    case .peer(let peer): peer.flush()
    case .link(let link): link.flush()
    case .admitting, .greeting, .closed: connection.flush()
    }
    guard connection.isOverloaded else { return }
    refuse(connection, Failure(.slow, "the other end is not reading"))
    drainWork()
  }
}
