import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// A `PeerCore` shared between an app's tasks and the loop. Tasks call the core directly, under a
/// lock, so a burst of sends costs no thread hops and leaves as one batch.
final class ServiceClient: Sendable {
  struct State {
    let core: PeerCore
    var promises: [Ticket: Promise] = [:]
    var readers: [(stay: Stay, promise: Promise)] = []
    var joins: [(stay: Stay, deadline: Instant, timeout: Interval)] = []
    var isTurnRequested = false
    var isClosed = false
    var isHosting = false
    /// By session, for those whose app decides about newcomers.
    var judges: [ObjectIdentifier: Entry.Judge] = [:]
    /// Set and called only on the loop.
    var requestTurn: (@Sendable () -> Void)?

    fileprivate mutating func promise(for ticket: Ticket) -> Promise {
      let promise = Promise()
      promises[ticket] = promise
      return promise
    }
  }

  /// What a join needs.
  struct Entry {
    typealias Judge = @Sendable (Member) async -> Bool

    let path: JoinPath
    let timeout: Interval
    var life = UInt64.random(in: 0 ... .max)
    var certificate: [UInt8] = []
    var judge: Judge?
  }

  /// A join under way. The stay is touched only under the client's lock.
  struct Joining: @unchecked Sendable {
    let client: ServiceClient
    let stay: Stay
    let promise: Promise

    func seated() async throws {
      try await promise.value {
        promise.keep(CancellationError())
        client.leaveNow(stay)
      }
    }
  }

  /// A send, a flush or an invitation that has to wait.
  struct Request: @unchecked Sendable {
    let client: ServiceClient
    let stay: Stay
    let ticket: Ticket
    let promise: Promise

    func finished() async throws {
      try await promise.value {
        client.update {
          $0.core.cancel(ticket, in: stay) ? $0.promises.removeValue(forKey: ticket) : nil
        }?
        .keep(CancellationError())
      }
    }
  }

  let route: Route
  private let state: Locked<State>

  private init(route: Route, core: PeerCore) {
    self.route = route
    state = Locked(State(core: core, isTurnRequested: true))
  }

  static func start(
    _ route: Route, as name: DisplayName, info: PeerInfo?, signer: any Signer,
    joining entry: Entry
  ) -> Joining {
    let client = ServiceClient(
      route: route, core: PeerCore(name: name, run: .random(in: 0 ... .max)))
    if let info { client.setInfo(info) }
    let joining = client.update { client.join(entry, &$0) }
    platform.loop.execute {
      client.update { state in
        let driver = Driver(for: client, core: state.core, route: route, name: name, signer: signer)
        state.requestTurn = { driver.wake() }
        return driver
      }.start()
    }
    return joining
  }

  /// True once its last session has ended; it takes no more.
  var isClosed: Bool { state.withLock { $0.isClosed } }

  var isHosting: Bool { state.withLock { $0.isHosting } }

  func join(_ entry: Entry) -> Joining? {
    update { $0.isClosed ? nil : join(entry, &$0) }
  }

  func setInfo(_ info: PeerInfo) { update { $0.core.setInfo(info) } }

  func send(
    _ bytes: UnsafeRawBufferPointer, topic: Topic, to scope: Scope, isReliable: Bool, in stay: Stay
  ) throws(Failure) -> Request? {
    try update { state throws(Failure) in
      try state.core.send(bytes, topic: topic, to: scope, isReliable: isReliable, in: stay)
        .map { Request(client: self, stay: stay, ticket: $0, promise: state.promise(for: $0)) }
    }
  }

  func request(in stay: Stay, _ make: (PeerCore) throws(Failure) -> Ticket) throws -> Request {
    try reportingErrors { () throws(Failure) in
      try update { state throws(Failure) in
        let ticket = try make(state.core)
        return Request(
          client: self, stay: stay, ticket: ticket, promise: state.promise(for: ticket))
      }
    }
  }

  /// Tries `step` whenever the transfer has changed, until it gives a result. If the task is
  /// cancelled, so is the transfer.
  func advance<Result>(
    _ transfer: Transfer, in stay: Stay, _ step: (Transfers) throws(Failure) -> Result?
  ) async throws -> Result {
    while !Task.isCancelled {
      var waiting: Promise?
      let result = try reportingErrors { () throws(Failure) in
        try update { state throws(Failure) in
          let result = try step(stay.transfers)
          if result == nil { waiting = state.promise(for: stay.transfers.wait(for: transfer)) }
          return result
        }
      }
      if let result { return result }
      if let waiting { try await waiting.value { waiting.keep() } }
    }
    cancel(transfer, in: stay)
    throw CancellationError()
  }

  func cancel(
    _ transfer: Transfer, in stay: Stay,
    _ failure: Failure = Failure(.cancelled, "the transfer was cancelled")
  ) {
    update { _ in stay.transfers.cancel(transfer, failure) }
  }

  @discardableResult
  func leaveNow(_ stay: Stay) -> Promise { update { $0.promise(for: $0.core.leave(stay)) } }

  func nextEvent(in stay: Stay) async throws -> Event? {
    while !Task.isCancelled {
      var waiting: Promise?
      let event = try update { state -> Event? in
        if let event = state.core.nextEvent(in: stay) { return event }
        if let ending = stay.ending, ending.reason != .left { throw EightwayError(ending) }
        if stay.ending == nil { waiting = Promise() }
        if let waiting { state.readers.append((stay, waiting)) }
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
      if let requestTurn { platform.loop.execute(requestTurn) }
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

  private func join(_ entry: Entry, _ state: inout State) -> Joining {
    let (stay, ticket) = state.core.join(
      entry.path, life: entry.life, certificate: entry.certificate, vets: entry.judge != nil)
    state.judges[ObjectIdentifier(stay)] = entry.judge
    state.joins.append((stay, platform.loop.now + entry.timeout, entry.timeout))
    return Joining(client: self, stay: stay, promise: state.promise(for: ticket))
  }

  private func vet(_ card: Card, in stay: Stay, by judge: @escaping Entry.Judge) {
    Task {
      let member = Member(card)
      let isForged = !card.record.certificate.isEmpty && member.certificates.isEmpty
      let isTrusted = isForged ? false : await judge(member)
      update { _ in stay.decide(card.record.life, isTrusted: isTrusted) }
    }
  }

  private static func collect(_ kept: inout [(Promise, EightwayError?)], from state: inout State) {
    for completion in state.core.takeCompletions() {
      guard let promise = state.promises.removeValue(forKey: completion.ticket) else { continue }
      kept.append((promise, completion.failure.map(EightwayError.init)))
    }
    guard !state.readers.isEmpty else { return }
    state.readers.removeAll { reader in
      guard reader.stay.hasEvents || reader.stay.ending != nil else { return false }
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
    update { state in
      for join in state.joins where join.stay.mesh == nil && now >= join.deadline {
        state.core.abandon(join.stay, driver.diagnosis(after: join.timeout))
      }
      state.joins.removeAll { $0.stay.mesh != nil || $0.stay.ending != nil }
      for (stay, card) in state.core.takeVettings() {
        state.judges[ObjectIdentifier(stay)].map { vet(card, in: stay, by: $0) }
      }
      if !state.judges.isEmpty {
        let living = Set(state.core.stays.map(ObjectIdentifier.init))
        state.judges = state.judges.filter { living.contains($0.key) }
      }
      state.isHosting = driver.isHosting
      turn()
      (state.isTurnRequested, state.isClosed) = (false, state.core.stays.isEmpty)
      guard state.isClosed else { return state.joins.reduce(.never) { min($0, $1.deadline) } }
      state.requestTurn = nil
      return nil
    }
  }
}
