import EightwayWire

/// All of a relay's logic, with no socket, clock or random source of its own.
///
/// Give it what happens, call `endTurn` after each round of events, and again at `nextDeadline`, or
/// at once while it `wantsTurn`.
///
/// Calls go only down from here. A part that wants membership changed returns an input, which
/// waits in `work` until `drainWork` gives it to the table and hands out the changes.
package final class Router {
  let context: Context
  let scheduler: Scheduler
  let accounts: Accounts
  let connections: Connections
  let directory: Directory
  let delivery: Delivery
  let federation: Federation
  let network: Network
  let fleetWatch: FleetWatch
  let keeper: Keeper
  let access: AccessControl
  private(set) var table: MemberTable

  /// By `Chore.rawValue`.
  let choreShares: [Share]
  /// For handshakes, and for what comes and goes on links.
  let shares: (handshakes: Share, links: Share)

  /// What this relay's peers were last told of the others.
  var announcedRelays = ReachableRelays([])
  var datagramTokens: [[UInt8]: Connection] = [:]
  var signatureChecks: [(connection: Connection, check: SignatureCheck)] = []
  /// What is left of a reload: connections to look at, and then the peers that have seats.
  var suspects = (connections: Queue<Connection>(), peers: Queue<Life>())
  /// The connections that wait for their peers' rates.
  var throttled = Deadlines<Connection>()
  var evictedMirrors = Queue<EvictedMirror>()
  /// The edition of the sanctions that was last given to the disk, and the moderators who wait for one.
  var saving = (edition: 0, isBusy: false, retry: Instant.never)
  var pendingReplies = Queue<(reply: ModerationReply, edition: Int)>()
  var statusReaders = Queue<StatusReader>()
  var statuses: [StatusSnapshot] = []
  private var work = Queue<MembershipInput>()

  /// `runID` is random, and differs each time that the relay starts. `stopwatch` counts nanoseconds.
  /// It decides only the order of work, so with one that stands still every turn does all there is.
  /// `date` is the wall clock, in milliseconds since 1970. It decides only when passes expire, and how long the box was off.
  package init(
    id: NodeID, name: DisplayName, runID: RelayRunID, policy: Policy,
    cryptography: any Cryptography, flow: FlowLimits = FlowLimits(), stopwatch: @escaping () -> Int,
    date: @escaping () -> Int
  ) {
    context = Context(
      runID: runID, policy: policy, flow: flow, cryptography: cryptography, date: date)
    access = AccessControl(context: context)
    scheduler = Scheduler(stopwatch: stopwatch, memory: context.memory)
    accounts = Accounts(memory: context.memory, under: scheduler.root)
    choreShares = Chore.allCases.map { [accounts] _ in Share(under: accounts.relay.share) }
    shares = (Share(under: scheduler.root), Share(under: scheduler.root))
    connections = Connections(context: context, scheduler: scheduler, relayAccount: accounts.relay)
    directory = Directory(context: context)
    delivery = Delivery(accounts: accounts, context: context)
    federation = Federation(
      directory: directory, delivery: delivery, account: accounts.relay, context: context)
    network = Network(own: LinkState(runID: runID, id: id, name: name), context: context)
    fleetWatch = FleetWatch(federation: federation, network: network, context: context)
    keeper = Keeper(federation: federation, network: network, context: context)
    table = MemberTable(runID: runID, policy: policy)
  }

  /// A connection and its role hold each other until it is closed.
  deinit {
    closeAll(because: .stopping, saysWhy: false)
    scheduler.root.removeAll()
  }

  package func takeNotices() -> [Notice] { exchange(&context.notices, with: []) }

  /// Counts and logs one that was turned away before it came this far.
  package func refused(_ address: String, _ failure: Failure) { context.refused(address, failure) }

  /// Starts anything that comes from outside.
  func begin(at now: Instant) {
    context.now = now
    scheduler.beginEvent()
  }

  func submit(_ input: MembershipInput) { work.append(input) }
  func submit(_ inputs: [MembershipInput]) { for input in inputs { work.append(input) } }

  /// Runs after each frame, since the next frame may depend on this one.
  func drainWork() {
    while let input = work.dequeue() {
      if case .info(let run, _) = input, isMuted(run) { continue }
      for change in table.apply(input, now: context.now) { handOut(change) }
    }
  }

  /// Ends one frame or one job: what follows from it is done, kept within the limit, and paid for.
  func finishStep(deferred: Int = 0) {
    drainWork()
    if context.memory.isOver { relieveMemory() }
    scheduler.charge(deferred: deferred)
  }

  /// A client that may write keys is told their clock from now on.
  func offerStore(to client: PeerConnection) {
    guard client.store != nil || keeper.intakes.services[client.peer.service] != nil,
      client.peer.features.contains(.keeping)
    else { return }
    _ = keeper.connection(of: client)
  }

  private func handOut(_ change: MembershipChange) {
    switch change {
    case .admitted(let join, let seat):
      guard let connection = directory[join.peer]?.connection else { return }
      offerStore(to: connection)
      tell(join.rights, was: nil, onSlot: join.request.slot, of: connection)
      delivery.openSlot(join.request, to: seat, rights: join.rights, on: connection)
    case .refused(let join, let failure, let closesConnection):
      guard let peer = directory[join.peer]?.connection else { return }
      guard !closesConnection else { return refuse(peer.connection, failure) }
      peer.refuse(slot: join.request.slot, failure)
    case .roster(let change):
      if case .recorded(let record) = change { access.saw(record) }
      delivery.apply(change)
    case .federation(let change):
      submit(federation.apply(change, of: table))
      guard case .agreed(let runID) = change, let remote = federation[runID] else { return }
      keeper.replication.meet(remote)
      shareSanctions(with: remote)
    case .peerIdle(let run):
      if let peer = directory[run] { forgetIfIdle(peer) }
    case .notice(let notice):
      if case .joined(let record) = notice, !record.session.name.isNearby {
        context.totals.joins += 1
      }
      context.notices.append(notice)
    }
  }
}
