import EightwayWire

/// Brings this box's store up to date from the others'. Each box says what it has, and each pulls
/// what it lacks, a page at a time. So a box passes on what it got from a third just as its own.
final class Replication {
  private typealias Source = (remote: RemoteRelay, store: RemoteStore)

  private static let rest = Interval.seconds(1)

  /// Whether something has happened that may call for a request or a report, and when one is due anyway.
  var needsPlan = false
  private(set) var deadline = Instant.never
  var isFaulty = false

  private let context: Context
  private let queue: StoreQueue
  private let intakes: Intakes
  private let federation: Federation
  private let network: Network

  init(
    queue: StoreQueue, intakes: Intakes, federation: Federation, network: Network, context: Context
  ) {
    (self.queue, self.intakes, self.context) = (queue, intakes, context)
    (self.federation, self.network) = (federation, network)
  }

  /// For a relay whose channel is new.
  func meet(_ remote: RemoteRelay) {
    guard remote.agreement?.lacks.contains(.keeping) == false else { return }
    remote.stores = intakes.services.values.filter { remote.shares($0.type) }
      .sorted { $0.type.description < $1.type.description }.map(RemoteStore.init)
    needsPlan = needsPlan || !remote.stores.isEmpty
  }

  /// What one box was giving may now have to come from another.
  func routesChanged() {
    for service in intakes.services.values {
      (service.filesEdition, needsPlan) = (service.filesEdition + 1, true)
    }
  }

  /// The store has changed those logs, or with nil may have changed anything.
  func changed(_ logs: [LogID]?, of service: KeptService) {
    for (_, store) in stores(of: service) {
      if let logs { store.untold.formUnion(logs) } else { store.told = nil }
      if logs == nil { store.reconsider() }
    }
  }

  func hasCaughtUp(in service: KeptService, ask: Int) -> Bool {
    stores(of: service).allSatisfy {
      !$0.remote.isReachable || $0.store.isFaulty != false || $0.store.caughtUpAsk >= ask
    }
  }

  func plan() {
    (needsPlan, deadline) = (false, .never)
    for service in intakes.services.values.sorted(by: { $0.type.description < $1.type.description })
    where service.isLoaded || isFaulty {
      if exchange(&service.isAskWanted, with: false) { service.asks += 1 }
      let reachable = stores(of: service).filter(\.remote.isReachable)
      for (remote, store) in reachable {
        store.review(at: context.now)
        tell(store, on: remote, among: reachable.count)
      }
      guard service.isLoaded else { continue }
      let sources = reachable.filter { isWorthAsking($0, among: reachable) }
      for source in sources.sorted(by: { $0.store.lastPulled < $1.store.lastPulled }) {
        pull(from: source, beside: reachable)
      }
      guard service.missingFiles.count > 0 else { continue }
      for source in sources.sorted(by: {
        $0.remote.channel.answerTime < $1.remote.channel.answerTime
      }) {
        wantFile(from: source, beside: reachable)
      }
    }
  }

  func handle(_ frame: SyncFrame, of type: ServiceType, from remote: RemoteRelay) throws(Failure) {
    guard let store = remote.stores.first(where: { $0.service.type == type }) else { return }
    needsPlan = true
    switch frame {
    case .have(let holdings): hear(holdings, from: store)
    case .clock(let version): store.service.sawWrite(version: version, now: context.now)
    case .pull(let spans, let bookmark):
      try answer((remote, store), isFile: false) { archive, budget throws(StoreFault) in
        try archive.page(of: type, spans: spans, from: bookmark, budget: budget)
      }
    case .want(let digest, let offset):
      try answer((remote, store), isFile: true) { archive, budget throws(StoreFault) in
        try archive.files.read(.init(service: type, digest: digest), at: offset, count: budget)
      }
    case .lack(let isFile) where store[isFile: isFile].isAwaited:
      store[isFile: isFile].isAwaited = false
      if isFile {
        store.want = nil
      } else {
        (store.pull, store.restUntil) = (nil, context.now + Self.rest)
      }
    case .page(let isFile, let piece) where store[isFile: isFile].isAwaited:
      guard let page = store[isFile: isFile].incoming.add(piece) else { return }
      store[isFile: isFile].isAwaited = false
      if isFile {
        take(file: page, from: (remote, store))
      } else {
        take(page, from: (remote, store))
      }
    case .lack, .page: throw .violation("a page was not asked for")
    }
  }

  private func stores(of service: KeptService) -> [Source] {
    federation.remotes.compactMap { remote in
      remote.stores.first { $0.service === service }.map { (remote, $0) }
    }
  }

  // MARK: Holdings

  private func tell(_ store: RemoteStore, on remote: RemoteRelay, among count: Int) {
    let (service, now, told) = (store.service, context.now, store.told)
    var holdings = Holdings()
    (holdings.isFaulty, holdings.files) = (isFaulty, service.filesGained)
    (holdings.asks, holdings.answers) = (service.asks, store.asks)
    let isUrgent = told?.asks != holdings.asks || told?.answers != holdings.answers
    guard isUrgent || told != holdings || !store.untold.isEmpty && store.isFaulty != nil else {
      return
    }
    // Less often on a slow path and among many boxes, so that it stays a small part of the traffic.
    let due =
      store.lastTold + max(.milliseconds(max(50, 10 * count)), remote.channel.answerTime * 2)
    guard isUrgent || now >= due else {
      deadline = min(deadline, due)
      return
    }
    (store.told, store.lastTold, holdings.isFirst) = (holdings, now, told == nil)
    let ids = (told == nil ? Set(service.logs.keys) : store.untold).sorted()
    store.untold = Set(ids.dropFirst(Limits.logs))
    holdings.logs = ids.prefix(Limits.logs).compactMap { id in
      func age(_ born: Instant) -> Int {
        min(Limits.integer, max(0, Int((now - born).milliseconds)))
      }
      return service.logs[id].map {
        LogSummary(
          log: id, head: $0.head, newest: $0.newest, age: age($0.born),
          assumedAge: age($0.assumedBorn))
      }
    }
    (holdings.stamp, holdings.version) = (
      intakes.stamps.reading(at: now), service.versions.reading(at: now)
    )
    remote.send(.sync(service.type, .have(holdings)))
  }

  private func hear(_ holdings: Holdings, from store: RemoteStore) {
    let (service, now) = (store.service, context.now)
    store.hear(holdings, now: now)
    intakes.stamps.merge(holdings.stamp, at: now)
    intakes.othersStamps.merge(holdings.stamp, at: now)
    service.merge(version: holdings.version, now: now)
    // A box that was off has not seen all the time that others have.
    let older = holdings.logs.compactMap { summary -> (LogID, Instant)? in
      guard let ours = service.logs[summary.log], let theirs = store.logs[summary.log] else {
        return nil
      }
      return theirs.born + .seconds(1) < ours.born ? (summary.log, theirs.born) : nil
    }
    guard !older.isEmpty else { return }
    queue.write(bytes: 0) { [type = service.type] archive in
      for (log, born) in older { archive[type].adopt(log, born: archive.runTime(at: born)) }
    } then: { _ in
    }
  }

  // MARK: Asking

  /// A box behind another keeper is left to that one, so that nothing crosses a link twice.
  private func isWorthAsking(_ source: Source, among all: [Source]) -> Bool {
    guard source.store.isFaulty != nil, context.now >= source.store.restUntil else { return false }
    guard let hop = network.nextHop(to: source.remote.runID), hop != source.remote.runID else {
      return true
    }
    return !all.contains { $0.remote.runID == hop && $0.store.isFaulty == false }
  }

  /// It asks for all that the box is ahead on, or nothing. Only so do entries come in order.
  private func pull(from source: Source, beside all: [Source]) {
    let (store, service) = (source.store, source.store.service)
    guard store.pull == nil, case let heads = store.heads(at: context.now), !heads.isEmpty,
      !all.contains(where: { other in heads.contains { other.store.pull?.logs[$0.log] != nil } })
    else { return }
    var pull = Archive.Pull()
    for (log, head) in heads {
      pull.spans.append(Span(log: log, after: service.head(of: log), through: head))
      pull.logs[log] = store.logs[log]
    }
    let partials = heads.compactMap { service.partials[$0.log] }
    pull.partial = partials.min { $0.bookmark.id < $1.bookmark.id } ?? PartialRecord()
    (store.pull, store.lastPulled, store.exchanges.entries.isAwaited) = (pull, context.now, true)
    source.remote.send(.sync(service.type, .pull(pull.spans, pull.partial.bookmark)))
  }

  private func take(_ page: [UInt8], from source: Source) {
    let (store, service) = (source.store, source.store.service)
    guard let pull = store.pull else { return }
    queue.write(bytes: page.count) { [type = service.type] archive throws(StoreFault) in
      try archive.take(page: page, of: type, for: pull)
    } then: { [unowned self] result in
      (store.pull, needsPlan) = (nil, true)
      service.partials.remove(pull.partial.bookmark.id.log)
      var hasMoved = pull.spans.contains { service.head(of: $0.log) > $0.after }
      switch result {
      case .success(.success(let partial)) where partial.bookmark.offset > 0:
        let bookmark = partial.bookmark
        if bookmark.id.stamp > service.head(of: bookmark.id.log) {
          service.partials.insert(partial, for: bookmark.id.log)
        }
        hasMoved = hasMoved || bookmark != pull.partial.bookmark
      case .success(.failure(let failure)):
        context.notices.append(.badCopy(from: source.remote.name, failure))
      case .success, .failure: break
      }
      if !hasMoved { store.restUntil = context.now + Self.rest }
    }
  }

  private func wantFile(from source: Source, beside all: [Source]) {
    let (store, service) = (source.store, source.store.service)
    guard store.want == nil else { return }
    if store.wanted.count < 4, store.wantedEdition != (service.filesEdition, store.filesGained) {
      store.wantedEdition = (service.filesEdition, store.filesGained)
      store.wanted = service.missingFiles.all.map(\.key).reversed()
    }
    // One that another box is being asked for stays listed, since that box may lack it.
    let asked = Set(all.compactMap { $0.store.want?.digest })
    while let place = store.wanted.lastIndex(where: { !asked.contains($0) }) {
      guard case let digest = store.wanted.remove(at: place), service.missingFiles[digest] != nil
      else { continue }
      // With no bytes, the store only says how much it has.
      store.want = (digest, 0)
      return take(file: [], from: source)
    }
  }

  private func take(file bytes: [UInt8], from source: Source) {
    let (remote, store, service) = (source.remote, source.store, source.store.service)
    guard let (digest, offset) = store.want else { return }
    let id = FileShelf.ID(service: service.type, digest: digest)
    queue.write(bytes: bytes.count) { archive in
      archive.files.missingSize(of: id).map {
        archive.files.write(bytes, at: offset, to: id, size: $0, by: nil, now: archive.now)
      }
    } then: { [unowned self] result in
      (store.want, needsPlan) = (nil, true)
      switch result {
      case .success(.success(let progress)?) where !progress.isDone:
        let isAsking = bytes.isEmpty && progress.size < service.missingFiles[digest] ?? 0
        guard isAsking, remote.stores.contains(where: { $0 === store }) else {
          // A few files take turns, so that a large one does not hold up all the rest.
          return store.wanted.insert(digest, at: max(0, store.wanted.count - 3))
        }
        (store.want, store.exchanges.files.isAwaited) = ((digest, progress.size), true)
        remote.send(.sync(service.type, .want(digest: digest, offset: progress.size)))
      case .success(.failure(let failure)?) where failure.reason == .damaged:
        context.notices.append(.badCopy(from: remote.name, failure))
      case .success, .failure: break
      }
    }
  }

  // MARK: Answering

  private func answer(
    _ source: Source, isFile: Bool,
    _ read: @escaping @Sendable (Archive, _ budget: Int) throws(StoreFault) -> [UInt8]?
  ) throws(Failure) {
    let (remote, store, flow) = (source.remote, source.store, context.flow)
    guard !exchange(&store[isFile: isFile].isAnswering, with: true) else {
      throw .violation("a page is asked for before the last has come")
    }
    // Some round trips' worth, since the path is idle while the next request comes.
    let window = remote.channel.data.congestion.size
    let budget = min(
      max(4 * window, 8 * flow.slice), min(4 * flow.congestion, context.memory.limit / 64))
    queue.read(bytes: budget) { archive throws(StoreFault) in
      try read(archive, budget)
    } then: { [context] result in
      guard remote.stores.contains(where: { $0 === store }) else { return }
      guard case .success(let page?) = result, !page.isEmpty else {
        store[isFile: isFile].isAnswering = false
        return remote.send(.sync(store.service.type, .lack(isFile: isFile)))
      }
      (store[isFile: isFile].outgoing, store.lastServed) = ((page, 0), context.now)
      remote.needsFlush()
    }
  }
}
