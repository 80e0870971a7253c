import EightwayWire

/// One read of history, or one fetch of a file. It goes from page to page as its peer has room.
final class Download {
  enum Source {
    case history(Query)
    case file(EntryID, offset: Int)
  }

  enum State {
    /// Its peer has no room.
    case blocked
    /// It waits for its turn, or for the store's answer.
    case wanting
    /// It has had all that there is, and the keeper will wake it.
    case idle
    /// The last bytes of its file wait to be written.
    case sent
    case closed
  }

  let id: Int
  private(set) var slot: Slot?
  var credit = 0
  var state = State.blocked

  private var connection: StoreConnection?
  private var source: Source
  private var view: (edition: Int, view: View)?
  private var isCaughtUp = false
  /// The heads up to which nothing came for it while it was idle.
  private var passed: [LogID: Int]?

  init(_ id: Int, of source: Source, on slot: Slot, at connection: StoreConnection) {
    (self.id, self.source, self.slot, self.connection) = (id, source, slot, connection)
  }

  var isWanted: Bool { state != .closed }

  func close() { (state, slot, connection) = (.closed, nil, nil) }

  func wake(passing heads: [LogID: Int]) {
    guard state == .idle else { return }
    passed = heads
    connection?.want(self)
  }

  /// Returns whether it has asked the store for a page.
  func read(atMost most: Int) -> Bool {
    guard let connection, let slot else { return false }
    let keeper = connection.keeper
    if view?.edition != keeper.edition {
      view = (keeper.edition, View(of: slot.record, under: keeper.context.policy))
    }
    guard let view = view?.view else { return false }
    let topics = if case .history(let query) = source { query.topics } else { Reach.everything }
    if let failure = keeper.refusal(toRead: topics, in: view) {
      connection.finish(id, failure)
      return false
    }
    // Most that wake have little to read, and small pages let many share a job.
    let passed = passed.take()
    let budget = max(keeper.context.flow.slice, min(credit, passed == nil ? most : most / 16))
    switch source {
    case .history(let query):
      keeper.queue.read(bytes: budget) { [reader = slot.life.peer] archive throws(StoreFault) in
        try HistoryScan(for: query, of: reader, in: view, from: archive)
          .page(budget: budget, passed: passed ?? [:])
      } then: { [self] result in
        answer(result, on: connection) { take($0, in: view) }
      }
    case .file(let entry, let offset):
      keeper.queue.read(bytes: budget) { archive throws(StoreFault) in
        try archive.fetch(entry, at: offset, count: budget, in: view)
      } then: { [self] result in
        answer(result, on: connection) { take($0, of: entry, at: offset, in: view) }
      }
    }
    return true
  }

  /// `take` returns the bytes to send, and sets the state unless there may be more.
  private func answer<Page>(
    _ result: Result<Page, StoreFault>, on connection: StoreConnection, take: (Page) -> [UInt8]
  ) {
    var bytes: [UInt8] = []
    switch result {
    case _ where state == .closed: break
    case .success(let page): bytes = take(page)
    case .failure(let fault):
      // A store that was set aside is sound again at once.
      guard !connection.keeper.isLoaded else { break }
      connection.finish(id, (connection.keeper.fault ?? fault).failure)
    }
    credit -= bytes.count
    connection.add(bytes, for: self)
    if state == .wanting { connection.want(self) }
    connection.readNext()
  }

  private func take(_ page: HistoryScan.Page, in view: View) -> [UInt8] {
    source = .history(page.query)
    guard page.isComplete else { return page.bytes }
    rest(
      as: Watchers.Interest(view: view, in: page.query.kinds == .receipts ? .receipts : .entries))
    guard !exchange(&isCaughtUp, with: true) else { return page.bytes }
    var end = Outbox()
    HistoryFrame.caughtUp.encode(to: &end)
    return page.bytes + end.takeBytes()
  }

  private func take(_ fetched: Archive.Fetched, of entry: EntryID, at offset: Int, in view: View)
    -> [UInt8]
  {
    switch fetched {
    case .notYet: rest(as: Watchers.Interest(view: view, in: .files))
    case .gone: connection?.finish(id, Failure(.expired, "the box no longer has that file"))
    case .bytes(let bytes, let isLast):
      source = .file(entry, offset: offset + bytes.count)
      if isLast, bytes.isEmpty { connection?.finish(id, nil) } else if isLast { state = .sent }
      return bytes
    }
    return []
  }

  private func rest(as interest: Watchers.Interest) {
    // A reload during the read may have let it see more.
    guard let keeper = connection?.keeper, view?.edition == keeper.edition else { return }
    state = .idle
    keeper.watchers.add(self, for: interest)
  }
}
