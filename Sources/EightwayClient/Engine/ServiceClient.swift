import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// A `PeerCore` shared between an app's tasks and the loop. Tasks call the core directly, under a
/// lock, so a burst of sends costs no thread hops and leaves as one batch.
final class ServiceClient: Sendable {
  struct State {
    let core: PeerCore
    var promises: [Ticket: Promise] = [:]
    var readers: [(sessionCore: SessionCore, promise: Promise)] = []
    var joins: [(sessionCore: SessionCore, deadline: Instant, timeout: Interval)] = []
    var isTurnRequested = false
    var isClosed = false
    var isHosting = false
    /// What a relay said, if that is why it hosts.
    var hostingCause: Failure?
    /// For the sessions whose app decides about newcomers. These are the app's closures, so they are
    /// neither called nor released under the lock: a `deinit` that they lead to may take it.
    var trustHandlers: [(sessionCore: SessionCore, handler: JoinPlan.TrustHandler)] = []
    /// Set and called only on the loop.
    var requestTurn: (@Sendable () -> Void)?

    fileprivate mutating func promise(for ticket: Ticket) -> Promise {
      let promise = Promise()
      promises[ticket] = promise
      return promise
    }
  }

  /// What a join needs.
  struct JoinPlan {
    typealias TrustHandler = @Sendable (Member) async -> Bool

    let path: JoinPath
    let timeout: Interval
    var life = UInt64.random(in: 0 ... .max)
    var options = LifeOptions()
    var trustHandler: TrustHandler?
  }

  /// A join under way. The session is touched only under the client's lock.
  struct Joining: @unchecked Sendable {
    let client: ServiceClient
    let sessionCore: SessionCore
    let promise: Promise

    func seated() async throws {
      try await promise.value {
        promise.keep(CancellationError())
        client.leaveNow(sessionCore)
      }
    }
  }

  /// A send, a flush or an invitation that has to wait.
  struct Request: @unchecked Sendable {
    let client: ServiceClient
    let sessionCore: SessionCore
    let ticket: Ticket
    let promise: Promise

    func finished() async throws {
      try await promise.value {
        client.update {
          $0.core.cancel(ticket, in: sessionCore) ? $0.promises.removeValue(forKey: ticket) : nil
        }?
        .keep(CancellationError())
      }
    }
  }

  let settings: ConnectionSettings
  let id: NodeID
  private let state: Locked<State>

  private init(settings: ConnectionSettings, id: NodeID, core: PeerCore) {
    (self.settings, self.id) = (settings, id)
    state = Locked(State(core: core, isTurnRequested: true))
  }

  static func start(
    _ settings: ConnectionSettings, as name: DisplayName, info: PeerInfo?, signer: any Signer,
    joining plan: JoinPlan
  ) -> Joining {
    let client = ServiceClient(
      settings: settings, id: platform.cryptography.id(ofPublicKey: signer.publicKey),
      core: PeerCore(name: name, run: .random(in: 0 ... .max)))
    if let info { client.setInfo(info) }
    let joining = client.update { client.join(plan, &$0) }
    settings.loop.execute {
      client.update { state in
        let driver = Driver(
          for: client, core: state.core, settings: settings, name: name, signer: signer,
          on: settings.loop)
        state.requestTurn = { driver.wake() }
        return driver
      }.start()
    }
    return joining
  }

  var now: Instant { settings.loop.now }

  /// True once its last session has ended; it takes no more.
  var isClosed: Bool { state.withLock { $0.isClosed } }

  var isHosting: Bool { state.withLock { $0.isHosting } }

  var hostingCause: Failure? { state.withLock { $0.hostingCause } }

  func join(_ plan: JoinPlan) -> Joining? {
    update { $0.isClosed ? nil : join(plan, &$0) }
  }

  func setInfo(_ info: PeerInfo) { update { $0.core.setInfo(info) } }

  /// For a message that may have to wait for room.
  @inline(__always)
  func send(in sessionCore: SessionCore, _ make: (PeerCore) throws(Failure) -> Ticket?)
    throws(Failure) -> Request?
  {
    try update { state throws(Failure) in
      try make(state.core)
        .map {
          Request(
            client: self, sessionCore: sessionCore, ticket: $0, promise: state.promise(for: $0))
        }
    }
  }

  func request(in sessionCore: SessionCore, _ make: (PeerCore) throws(Failure) -> Ticket) throws
    -> Request
  {
    try reportingErrors { () throws(Failure) in
      try update { state throws(Failure) in
        let ticket = try make(state.core)
        return Request(
          client: self, sessionCore: sessionCore, ticket: ticket,
          promise: state.promise(for: ticket))
      }
    }
  }

  /// Tries `step` whenever the transfer has changed, until it gives a result. If the task is
  /// cancelled, so is the transfer.
  func advance<Result>(
    _ transfer: Transfer, in sessionCore: SessionCore,
    _ step: (Transfers) throws(Failure) -> Result?
  ) async throws -> Result {
    do {
      return try await retry { () throws(Failure) in
        try step(sessionCore.transfers)
      } after: {
        sessionCore.transfers.wait(for: transfer)
      }
    } catch let error as CancellationError {
      cancel(transfer, in: sessionCore)
      throw error
    }
  }

  /// Tries `step` until it gives a result, each time after a ticket is completed. Both are called
  /// under the lock.
  func retry<Result>(_ step: () throws(Failure) -> Result?, after ticket: () -> Ticket) async throws
    -> Result
  {
    while !Task.isCancelled {
      var waiting: Promise?
      let result = try reportingErrors { () throws(Failure) in
        try update { state throws(Failure) in
          let result = try step()
          if result == nil { waiting = state.promise(for: ticket()) }
          return result
        }
      }
      if let result { return result }
      if let waiting { try await waiting.value { waiting.keep() } }
    }
    throw CancellationError()
  }

  func cancel(
    _ transfer: Transfer, in sessionCore: SessionCore,
    _ failure: Failure = Failure(.cancelled, "the transfer was cancelled")
  ) {
    update { _ in sessionCore.transfers.cancel(transfer, failure) }
  }

  @discardableResult
  func leaveNow(_ sessionCore: SessionCore) -> Promise {
    update { $0.promise(for: $0.core.leave(sessionCore)) }
  }

  func nextEvent(in sessionCore: SessionCore) async throws -> Event? {
    while !Task.isCancelled {
      var waiting: Promise?
      let event = try update { state -> Event? in
        if let event = state.core.nextEvent(in: sessionCore) { return event }
        if let ending = sessionCore.ending, ending.reason != .left { throw EightwayError(ending) }
        if sessionCore.ending == nil { waiting = Promise() }
        if let waiting { state.readers.append((sessionCore, waiting)) }
        return nil
      }
      guard let promise = waiting else { return event }
      try await promise.value {
        update { $0.readers.removeAll { $0.promise === promise } }
        promise.keep()
      }
    }
    return nil
  }

  func read<Result>(_ body: () -> Result) -> Result { state.withLock { _ in body() } }

  /// Runs `body` under the lock, then wakes whatever it has unblocked. Tasks are resumed outside
  /// the lock, since their cancellation handlers take it.
  func update<Result, Problem: Error>(
    _ body: (inout State) throws(Problem) -> Result
  ) throws(Problem) -> Result {
    var kept: [(Promise, EightwayError?)] = []
    var requestTurn: (@Sendable () -> Void)?
    defer {
      for (promise, error) in kept { promise.keep(error) }
      if let requestTurn { settings.loop.execute(requestTurn) }
    }
    return try state.withLock { state throws(Problem) in
      defer {
        Self.collect(&kept, from: &state)
        if !state.isTurnRequested, state.core.wantsTurn {
          state.isTurnRequested = true
          requestTurn = state.requestTurn
        }
      }
      return try body(&state)
    }
  }

  private func join(_ plan: JoinPlan, _ state: inout State) -> Joining {
    var options = plan.options
    options.checksTrust = plan.trustHandler != nil
    let (sessionCore, ticket) = state.core.join(plan.path, life: plan.life, options: options)
    if let handler = plan.trustHandler { state.trustHandlers.append((sessionCore, handler)) }
    state.joins.append((sessionCore, now + plan.timeout, plan.timeout))
    return Joining(client: self, sessionCore: sessionCore, promise: state.promise(for: ticket))
  }

  private func askTrust(
    _ snapshot: MemberSnapshot, in sessionCore: SessionCore,
    by trustHandler: @escaping JoinPlan.TrustHandler
  ) {
    Task {
      let member = Member(snapshot)
      let isForged = !snapshot.record.certificate.isEmpty && member.certificates.isEmpty
      let isTrusted = isForged ? false : await trustHandler(member)
      update { _ in sessionCore.decide(snapshot.record.life, isTrusted: isTrusted) }
    }
  }

  private static func collect(_ kept: inout [(Promise, EightwayError?)], from state: inout State) {
    for completion in state.core.takeCompletions() {
      guard let promise = state.promises.removeValue(forKey: completion.ticket) else { continue }
      kept.append((promise, completion.failure.map(EightwayError.init)))
    }
    guard !state.readers.isEmpty else { return }
    state.readers.removeAll { reader in
      guard reader.sessionCore.hasEvents || reader.sessionCore.ending != nil else { return false }
      kept.append((reader.promise, nil))
      return true
    }
  }
}

extension ServiceClient: CoreOwner {
  func withCore(_ body: () -> Void) {
    update { state in
      body()
      // The driver sees to that itself.
      if state.core.wantsTurn { state.isTurnRequested = true }
    }
  }

  func takeTurn(of driver: Driver, at now: Instant, _ turn: () -> Void) -> Instant? {
    var finished: [JoinPlan.TrustHandler] = []
    defer { withExtendedLifetime(finished) {} }
    return update { state in
      for join in state.joins
      where join.sessionCore.mesh == nil && now >= driver.extend(join.deadline) {
        state.core.abandon(join.sessionCore, driver.diagnosis(after: join.timeout))
      }
      state.joins.removeAll { $0.sessionCore.mesh != nil || $0.sessionCore.ending != nil }
      for (sessionCore, snapshot) in state.core.takeTrustRequests() {
        let entry = state.trustHandlers.first { $0.sessionCore === sessionCore }
        if let entry { askTrust(snapshot, in: sessionCore, by: entry.handler) }
      }
      state.isHosting = driver.isHosting
      state.hostingCause = state.isHosting ? driver.lastingRefusal : nil
      turn()
      finished = state.trustHandlers.filter { $0.sessionCore.ending != nil }.map(\.handler)
      state.trustHandlers.removeAll { $0.sessionCore.ending != nil }
      (state.isTurnRequested, state.isClosed) = (false, state.core.sessions.isEmpty)
      guard state.isClosed else {
        return state.joins.reduce(.never) { min($0, driver.extend($1.deadline)) }
      }
      state.requestTurn = nil
      return nil
    }
  }
}
