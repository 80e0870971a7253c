import EightwayWire

/// One life's requests to its box's store. They last as long as the app wants them, and are made
/// again, from where they had got to, on each box that seats the life.
package final class StoreClient {
  /// So many fetches go at once, and the rest queue.
  private static let mostFetches = 32

  let slot: Int
  let uplink: Uplink
  package let session: SessionID
  var rights = Rights()
  /// Oldest first.
  private var requests: [StoreTask] = []
  private var queuedFetches = Queue<Fetch>()
  private var queuedShares = Queue<Share>()
  private var isLive = false
  private var ending: Failure?
  private var lastWriter = 0

  init(slot: Int, session: SessionID, uplink: Uplink) {
    (self.slot, self.session, self.uplink) = (slot, session, uplink)
  }

  /// Returns the task. One that cannot be made has its failure already.
  @discardableResult
  package func start<Task: StoreTask>(_ task: Task) -> Task {
    (task.client, uplink.wantsTurn) = (self, true)
    do throws(Failure) {
      if let ending { throw ending }
      try task.check(rights)
      if session.name.isReserved, !(task is ModerationTask) { throw .privateSession }
    } catch {
      task.end(error)
      return task
    }
    if let fetch = task as? Fetch {
      queuedFetches.append(fetch)
    } else if let share = task as? Share {
      queuedShares.append(share)
    } else {
      requests.append(task)
    }
    return task
  }

  /// The ticket is completed when something has happened to the task.
  package func wait(for task: StoreTask) -> Ticket {
    let ticket = uplink.newTicket(wantsTurn: false)
    task.waiters.append(ticket)
    return ticket
  }

  /// Returns false if it is not for one of this life's requests.
  func handle(_ answer: StoreAnswer) -> Bool {
    let id: Int? =
      switch answer {
      case .data(let id, _), .stored(let id, _), .finished(let id, _): id
      case .clock, .unkept: nil
      }
    guard let id, let task = requests.first(where: { $0.id == id }) else { return false }
    do { try task.handle(answer) } catch { task.end(error) }
    task.wakeWaiters()
    return true
  }

  func resume() {
    isLive = true
    endRests()
  }

  /// The box may keep what it did not before.
  func endRests() {
    for task in requests where task.isResting { (task.isResting, uplink.wantsTurn) = (false, true) }
  }

  func suspend() {
    isLive = false
    for task in requests { task.forgetRequest() }
  }

  func failAll(_ failure: Failure) {
    suspend()
    ending = ending ?? failure
    for task in requests + queuedFetches.map({ $0 }) + queuedShares.map({ $0 }) {
      task.end(failure)
    }
    (requests, queuedFetches, queuedShares) = ([], Queue(), Queue())
  }

  /// Like a flush, a share or a moderator does not wait for a relay for ever.
  var deadline: Instant {
    guard let since = uplink.offlineSince,
      !queuedShares.isEmpty || requests.contains(where: { !$0.isPatient })
    else { return .never }
    return since + uplink.terms.grace
  }

  func advance() {
    guard !requests.isEmpty || !queuedFetches.isEmpty || !queuedShares.isEmpty else { return }
    if uplink.now >= deadline {
      let failure = Failure(.unreachable, "no relay could be reached for \(uplink.terms.grace)")
      for task in requests + exchange(&queuedShares, with: Queue()).map({ $0 })
      where !task.isPatient {
        task.end(failure)
      }
    }
    requests.removeAll(where: \.isOver)
    while requests.count(where: { $0 is Fetch }) < Self.mostFetches,
      let fetch = queuedFetches.dequeue()
    {
      if !fetch.isOver { requests.append(fetch) }
    }
    while requests.count(where: { $0 is Share }) < Limits.shares, let share = queuedShares.dequeue()
    {
      if !share.isOver { requests.append(share) }
    }
    for task in requests where isLive && task.id == nil && !task.isResting {
      if let failure = task.refusal(by: uplink.relayFeatures) {
        task.refuse(failure)
        continue
      }
      guard !(task is Share) || uplink.openShares < Limits.shares else { continue }
      task.request(as: uplink.newRequestID())
    }
  }

  /// Writes one chunk of some share, and returns whether there was one and room for it.
  func writeNext() -> Bool {
    guard isLive, !requests.isEmpty, uplink.hasRoom else { return false }
    for _ in requests.indices {
      lastWriter = (lastWriter + 1) % requests.count
      if (requests[lastWriter] as? Share)?.writeChunk() == true { return true }
    }
    return false
  }
}

/// A read, a fetch, a share or an act of moderation. Touch it only as its `PeerCore` may be touched.
package class StoreTask: @unchecked Sendable {
  package private(set) var failure: Failure?
  package private(set) var isOver = false

  /// Nil once it is over.
  weak var client: StoreClient?
  /// That of its request on the present connection.
  private(set) var id: Int?
  var waiters: [Ticket] = []
  /// Whether some box is known to keep what it wants. It then outlasts a relay that does not, such
  /// as the one that peers host while their box restarts, and rests meanwhile.
  var isKnownKept = false
  var isResting = false
  /// What the app has taken since the box was last given room for more.
  private var taken = 0

  /// How much the box may send ahead of the app, or be sent ahead of its disk.
  var window: Int { min(Limits.storeWindow, client?.uplink.flow.acknowledgedAhead ?? 0) }

  /// Whether it waits for this client to have a box again.
  package var isOffline: Bool { !isOver && (isResting || client?.uplink.isOnline == false) }
  package var grace: Interval? { client?.uplink.terms.grace }

  /// For the app, if it wants no more.
  package func cancel() { end(Failure(.cancelled, "it was cancelled")) }

  /// Whether it waits for a relay for as long as it takes.
  var isPatient: Bool { true }

  func check(_ rights: Rights) throws(Failure) {}

  func refusal(by features: Features) -> Failure? {
    features.contains(.keeping) ? nil : .relayCannotKeep
  }

  func request(as id: Int) { (self.id, taken) = (id, 0) }

  /// The box has, or is about to.
  func forgetRequest() {
    id = nil
    wakeWaiters()
  }

  func handle(_ answer: StoreAnswer) throws(Failure) {
    guard case .finished(_, let failure) = answer else { return }
    forgetRequest()
    if let failure, failure.reason == .notKept { refuse(failure) } else { end(failure) }
  }

  func refuse(_ failure: Failure) {
    guard isKnownKept else { return end(failure) }
    isResting = true
    wakeWaiters()
  }

  func send(_ request: (_ id: Int, _ slot: Int) -> StoreRequest) {
    if let id, let client { client.uplink.send(.store(request(id, client.slot))) }
  }

  /// The app has taken so many bytes of what has come.
  func makeRoom(_ count: Int) {
    taken += count
    guard taken >= window / 4 else { return }
    send { id, _ in .more(id: id, bytes: exchange(&taken, with: 0)) }
  }

  /// Has it asked for again, on this connection or the next.
  func stop() {
    send { id, _ in .stop(id: id) }
    forgetRequest()
    client?.uplink.wantsTurn = true
  }

  func end(_ failure: Failure?) {
    guard !isOver else { return }
    (self.failure, isOver) = (failure, true)
    stop()
    client = nil
  }

  func wakeWaiters() {
    for ticket in exchange(&waiters, with: []) { client?.uplink.complete(ticket) }
  }
}

extension Failure {
  static let relayCannotKeep = Failure(.unsupported, "the relay is too old to keep anything")
}
