import EightwayWire

/// The loop's side of keeping. It gives the store its jobs, hands out what they report, and watches
/// the store's health. It never waits for the disk.
final class Keeper {
  /// A disk that answers nothing for so many seconds is taken to have failed, for now.
  private static let patience = 5

  let context: Context
  let queue = StoreQueue()
  let intakes: Intakes
  let replication: Replication
  var watchers = Watchers()
  /// Rises with each reload, which may change what a member sees.
  private(set) var edition = 0
  private(set) var isLoaded = false
  /// It stands until an entry has been stored, or the disk has taken small writes for half a minute.
  private(set) var fault: StoreFault?
  private(set) var faultCount = 0
  private(set) var setAside: [String] = []

  /// Of every kept service.
  private var heads: [LogID: Int] = [:]
  private var nextTick = Instant.never
  private var ticks = 0
  /// The ticks at which the present job began, and at which the last fault came.
  private var jobTick = 0
  private var faultTick = 0
  private var isJobDue = false
  private var wantsAll = false
  private var forgetCount = 0
  /// The stored services that the log has said are not kept.
  private var unkept: Set<ServiceType> = []

  init(federation: Federation, network: Network, context: Context) {
    (self.context, intakes) = (context, Intakes(context: context))
    replication = Replication(
      queue: queue, intakes: intakes, federation: federation, network: network, context: context)
    _ = reload()
  }

  /// What waits for the store holds connections, which hold their requests.
  deinit {
    queue.removeAll()
    intakes.removeAll()
  }

  var services: [KeptService] {
    intakes.services.values.sorted { $0.type.description < $1.type.description }
  }

  var isKeeping: Bool { !intakes.services.isEmpty }

  /// Takes up the context's policy. Returns whether other services are kept than before.
  func reload() -> Bool {
    let (old, kept) = (intakes.services, context.policy.kept)
    intakes.services = [:]
    for (type, policy) in kept {
      intakes.services[type] = old[type] ?? KeptService(type, policy: policy)
      intakes.services[type]?.policy = policy
    }
    let isChanged = Set(old.keys) != Set(kept.keys)
    (edition, wantsAll, isJobDue) = (edition + 1, wantsAll || isChanged, isKeeping)
    nextTick = isKeeping ? context.now : .never
    wake { _ in true }
    tellClocks()
    return isChanged
  }

  /// For a client that has the feature, if it is the first that it has to do with the store.
  func connection(of client: PeerConnection) -> StoreConnection {
    let connection = client.store ?? StoreConnection(of: client, keeper: self)
    client.store = connection
    connection.follow(intakes.services[client.peer.service])
    return connection
  }

  /// For a read that can find nothing, such as one of a mistyped topic.
  func refusal(toRead topics: Reach, in view: View) -> Failure? {
    let policies = view.services.compactMap { intakes.services[$0]?.policy }
    guard !policies.isEmpty else { return .unkept(view.session.service) }
    guard case .topics(let listed) = topics, let first = listed.first else { return nil }
    let isKept = policies.contains {
      listed.contains(where: $0.topics.allows) || $0.takesFiles && listed.contains(Topic.none)
    }
    return isKept ? nil : .unkept(first)
  }

  func refusal(toShare offer: FileOffer, from slot: Slot, beside others: Int) -> Failure? {
    let type = slot.record.session.service
    do { try slot.rights?.checkTransfer(isStream: false) } catch { return error }
    guard let policy = intakes.services[type]?.policy else { return .unkept(type) }
    guard policy.takesFiles else {
      return Failure(.notKept, "the box keeps no files for \(type) (keep.files)")
    }
    guard offer.size <= policy.largestEntry else {
      return Failure(
        .tooLarge,
        "the file is \(offer.size) bytes, over the box's limit of \(policy.largestEntry) bytes "
          + "(half of keep.size)")
    }
    return others < Limits.shares
      ? nil : Failure(.busy, "a peer may share \(Limits.shares) files at once")
  }

  func forget(_ target: String, by moderator: Moderator, then: @escaping (Failure?) -> Void)
    throws(Failure)
  {
    guard let id = MessageID(target) else {
      throw Failure(.invalid, "\(SharedKey.redacting(target).quoted) is not a message ID")
    }
    guard intakes.services[moderator.service] != nil else { throw .unkept(moderator.service) }
    guard forgetCount < 256 else { throw Failure(.busy, "the box's disk is too far behind") }
    forgetCount += 1
    queue.write(bytes: 0) { archive throws(StoreFault) in
      try archive.forget(id, by: moderator)
    } then: { [unowned self] result in
      forgetCount -= 1
      switch result.mapError(\.failure).flatMap({ $0 }) {
      case .failure(let failure): then(failure)
      case .success(let deed):
        if let deed { context.notices.append(.moderated(by: moderator.title, deed: deed)) }
        then(nil)
      }
    }
  }

  // MARK: Time

  var nextDeadline: Instant {
    replication.needsPlan || intakes.needsAdvance
      ? context.now : min(nextTick, replication.deadline)
  }

  func step() {
    if context.now >= nextTick { tick() }
    replication.plan()
    intakes.advance(hasCaughtUp: replication.hasCaughtUp)
  }

  private func tick() {
    (ticks, nextTick, isJobDue) = (ticks + 1, context.now + .seconds(1), true)
    readDate()
    // Ticks are counted, and not time, so that a box which was frozen does not blame its disk.
    if queue.isBusy, ticks - jobTick > Self.patience {
      fail(StoreFault("the disk has not answered for \(Self.patience) seconds"))
    } else if ticks > faultTick + 1 {
      intakes.resume()
    }
    for service in services {
      if ticks.isMultiple(of: 30) { service.filesEdition += 1 }
      guard exchange(&service.owesClock, with: false) else { continue }
      for (connection, _) in service.connections.all { connection.tellClock() }
    }
    // So that their cursors move on past what others say, and do not seem to have expired.
    if ticks.isMultiple(of: 10) { wake { _ in true } }
  }

  @discardableResult
  private func readDate() -> Int? {
    guard case let date = context.date(), date.isPlausibleDate else { return nil }
    intakes.stamps.merge(date * 1000, at: context.now)
    for service in intakes.services.values { service.merge(version: date, now: context.now) }
    return date
  }

  // MARK: Jobs

  func takeJob() -> StoreJob? {
    guard !queue.isBusy, isJobDue || intakes.hasWrites || !queue.isEmpty else { return nil }
    let job = StoreJob()
    (job.now, job.date) = (context.now, readDate())
    job.stamp = intakes.stamps.reading(at: context.now)
    job.policies = intakes.services.mapValues(\.policy)
    job.isProbe = fault != nil && isJobDue
    (job.wantsAll, wantsAll, isJobDue, jobTick) = (wantsAll, false, false, ticks)
    intakes.submit(to: queue)
    queue.fill(job)
    return job
  }

  func finish(_ job: StoreJob) {
    var report = job.report
    takeNotice(of: report)
    if report.isWhole, report.fault != nil, !job.wantsAll,
      report.services.allSatisfy({ intakes.services[$0]?.isUnchanged(by: $1) == true })
    {
      (report.isWhole, report.services) = (false, report.services.mapValues(\.totals))
    }
    isLoaded = report.fault == nil || !report.services.isEmpty
    (isJobDue, wantsAll) = (isJobDue || report.isExpiring, wantsAll || job.wantsAll && !isLoaded)
    intakes.stamps.merge(report.stamp, at: context.now)
    let isSame = !report.isWhole
    wake(passing: isSame ? heads : [:]) { interest in
      !isSame || report.services.contains { interest.isMet(by: $1, on: $0) }
    }
    if report.isWhole { heads = [:] }
    for service in services {
      guard let news = report.services[service.type] else { continue }
      for (id, log) in news.logs { heads[id] = log?.head }
      let logs = service.apply(news, isWhole: report.isWhole, now: context.now)
      replication.changed(report.isWhole ? nil : logs, of: service)
    }
    let hasStored = report.services.values.contains { !$0.sessions.isEmpty }
    if let new = report.fault, !(new.isDamage && isLoaded) {
      fail(new)
    } else if fault != nil, hasStored || ticks > faultTick + 30 {
      (fault, replication.isFaulty) = (nil, false)
      intakes.resume()
      tellClocks()
      context.notices.append(.storeFault(nil))
    }
    queue.finish(job)
    replication.needsPlan = true
  }

  private func takeNotice(of report: StoreReport) {
    if let (place, cause) = report.setAside {
      (setAside, faultCount) = (setAside.suffix(15) + [place], faultCount + 1)
      context.notices.append(.storeSetAside(place: place, cause: cause))
    }
    if let fault = report.fileFault {
      faultCount += 1
      context.notices.append(.fileNotStored(cause: fault.cause))
    }
    faultCount += report.damagedFiles.count
    context.notices += report.damagedFiles.map(Notice.damagedFile)
    if let downtime = report.expiringDowntime { context.notices.append(.expiredWhileOff(downtime)) }
    guard let latest = report.unkept else { return }
    context.notices += latest.subtracting(exchange(&unkept, with: latest))
      .sorted { $0.description < $1.description }.map(Notice.unkept)
  }

  /// Clients then ask again for the reads that they were refused.
  private func tellClocks() { for service in intakes.services.values { service.owesClock = true } }

  /// Writes then fail at once for a second or two, so that nobody waits for a disk that is full.
  private func fail(_ new: StoreFault) {
    if exchange(&fault, with: new) != new {
      faultCount += 1
      context.notices.append(.storeFault(new.cause))
    }
    (faultTick, replication.isFaulty) = (ticks, true)
    intakes.refuse(new.failure)
  }

  private func wake(passing heads: [LogID: Int]? = nil, where isMet: (Watchers.Interest) -> Bool) {
    guard !watchers.isEmpty else { return }
    for download in watchers.remove(where: isMet) { download.wake(passing: heads ?? self.heads) }
  }
}
