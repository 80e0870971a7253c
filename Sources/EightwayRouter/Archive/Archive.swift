import EightwayWire

/// The logic of a store. It does the router's `StoreJob`s, on whichever thread may wait for the disk.
package final class Archive {
  /// Stamps follow other boxes' only up to here, which leaves room to count on.
  static let highestStamp = 3 << 51
  /// How much run time a box may lose with its power.
  private static let savePeriod = 60_000
  /// For how many nanoseconds one job goes on writing, and reading. The rest is left for the next.
  private static let writeTime = 200_000_000
  private static let readTime = 50_000_000

  let storage: any Storage
  let files: FileShelf
  private(set) var job = StoreJob()
  /// In run time.
  private(set) var now = 0
  /// A large record goes out in many parts.
  var largeRecords = BoundedMap<EntryID, [UInt8]>(capacity: 4)
  /// The shares that were finished lately, whose senders may not have heard.
  var finishedShares = BoundedMap<Life, Void>(capacity: 1024)
  var receipts = ReceiptFilter()
  /// How often it has had to give up a log of its own and start another.
  private(set) var logChanges = 0

  let random: () -> UInt64
  private let stopwatch: () -> Int
  private var services: [ServiceType: ServiceArchive] = [:]
  private var isLoaded = false
  /// This run's log for each service, and its head as last committed.
  private var ownLogs: [ServiceType: (log: LogID, head: Int)] = [:]
  private var lastStamp = 0
  private var lastSession = 0
  /// Run time less the time of jobs. Nil until the store has first been loaded.
  private var timeBase: Int?
  private var lastSaved = 0
  private var epoch = 0
  /// The logs from before this run, until a date has said how long the box was off. That counts
  /// once it is committed.
  private var undated: Set<LogID> = []
  private var isDated = false

  /// `makeHash` is SHA-256, and `stopwatch` counts nanoseconds.
  package init(
    _ storage: any Storage, makeHash: @escaping () -> any RunningHash,
    random: @escaping () -> UInt64, stopwatch: @escaping () -> Int
  ) {
    (self.storage, self.random, self.stopwatch) = (storage, random, stopwatch)
    files = FileShelf(storage, makeHash: makeHash)
  }

  package func run(_ job: StoreJob) {
    self.job = job
    defer { self.job = StoreJob() }
    do {
      try prepare()
      try write()
    } catch { recover(from: error) }
    do {
      if isLoaded { job.report.readsLeft = try run(job.reads, for: Self.readTime) }
    } catch { recover(from: error) }
    if isLoaded { report() }
  }

  subscript(service: ServiceType) -> ServiceArchive {
    if let known = services[service] { return known }
    let new = ServiceArchive(of: service, in: self)
    services[service] = new
    return new
  }

  /// Stores an entry that no box has stored before. It gets its place and its time here.
  func append(_ entry: Entry) throws(StoreFault) -> Failure? {
    let service = self[entry.session.service]
    if let failure = service.refusal(of: entry) { return failure }
    let log = ownLogs[service.type]?.log ?? Int(random() >> 11)
    if ownLogs[service.type] == nil { ownLogs[service.type] = (log, 0) }
    var entry = entry
    lastStamp = max(lastStamp + 1, job.stamp)
    (entry.id, entry.time) = (EntryID(log: log, stamp: lastStamp), job.date ?? 0)
    entry.offset = max(0, now - service.adopt(log, born: now).born)
    try service.add(entry, record: entry.record)
    return nil
  }

  func saw(stamp: Int) { lastStamp = max(lastStamp, min(stamp, Self.highestStamp)) }

  func newSessionNumber() -> Int {
    lastSession += 1
    return lastSession
  }

  func runTime(at instant: Instant) -> Int { Int(instant.milliseconds) + (timeBase ?? 0) }

  func instant(at runTime: Int) -> Instant {
    Instant(milliseconds: Int64(runTime - (timeBase ?? 0)))
  }

  func record(of row: Row) throws(StoreFault) -> [UInt8] {
    if let record = row.record ?? largeRecords[row.id] { return record }
    return try storage.record(of: row.id)
  }

  func entry(of row: Row) throws(StoreFault) -> Entry {
    let record = try record(of: row)
    do { return try Entry(record: record) } catch {
      throw StoreFault("an entry is malformed: \(error)", isDamage: true)
    }
  }

  /// Returns how many it had no time for.
  private func run(_ steps: [StoreJob.Step], for time: Int) throws(StoreFault) -> Int {
    let end = stopwatch() + time
    for (place, step) in steps.enumerated() {
      guard place == 0 || stopwatch() < end else { return steps.count - place }
      try step(self)
    }
    return 0
  }

  private func prepare() throws(StoreFault) {
    now = runTime(at: job.now)
    do {
      if !isLoaded { try load() }
      job.report.damagedFiles = try storage.check()
      job.report.damagedFiles.forEach(files.lose)
    } catch  where error.isDamage {
      try setAside(because: error)
      try load()
    }
    guard let date = job.date else { return }
    // While the box runs, a change of date is someone setting the clock, and ages nothing.
    if !exchange(&isDated, with: true), epoch != 0, date - now > epoch {
      let downtime = date - now - epoch
      for service in services.values where try service.assume(downtime, until: date, for: undated) {
        job.report.expiringDowntime = .milliseconds(downtime)
      }
      // Stamps may be ahead of the date, and other boxes' have run on meanwhile.
      for log in services.values.flatMap(\.logs.values) {
        let age = min(now - log.birth(ofEntryAt: log.newest), Self.highestStamp / 1000)
        saw(stamp: log.head + max(0, age) * 1000)
      }
    }
    epoch = date - now
  }

  private func write() throws(StoreFault) {
    job.report.writesLeft = try run(job.writes, for: Self.writeTime)
    let isSaveDue = now >= lastSaved + Self.savePeriod
    var changes = Catalog()
    for (type, policy) in job.policies {
      try self[type].expire(by: policy)
      if isSaveDue { self[type].forgetOldLogs(by: policy, but: ownLogs[type]?.log) }
    }
    for service in services.values { service.takeChanges(into: &changes) }
    files.expireDrafts(by: job.policies, now: now)
    if isSaveDue { lastSaved = now }
    let isAgeing = isSaveDue && services.values.contains { $0.bytes > 0 }
    guard !changes.logs.isEmpty || isAgeing || job.isProbe else { return }
    (changes.runTime, changes.epoch) = (now, epoch)
    try storage.commit(changes)
    files.committed()
    if isDated { undated = [] }
    for (type, own) in ownLogs { ownLogs[type]?.head = self[type].logs[own.log]?.head ?? 0 }
  }

  private func load() throws(StoreFault) {
    let catalog = try storage.load()
    if timeBase == nil {
      timeBase = catalog.runTime - Int(job.now.milliseconds)
      (now, lastSaved, undated) = (catalog.runTime, catalog.runTime, Set(catalog.logs.keys))
    }
    (isDated, epoch) = (false, catalog.epoch)
    (services, largeRecords, finishedShares) = ([:], .init(capacity: 4), .init(capacity: 1024))
    receipts = ReceiptFilter()
    try files.load(now: now)
    for case (let number, let session?) in catalog.sessions {
      self[session.id.service].load(session, as: number)
      lastSession = max(lastSession, number)
    }
    for case (let id, let log?) in catalog.logs {
      try self[log.service].load(log, as: id)
      saw(stamp: log.head)
    }
    files.removeUnlisted()
    // Other boxes may have more of such a log than is left here, so it cannot go on.
    let sound = ownLogs.filter { self[$0.key].logs[$0.value.log]?.head ?? 0 >= $0.value.head }
    logChanges += exchange(&ownLogs, with: sound).count - sound.count
    (isLoaded, job.report.isWhole) = (true, true)
  }

  private func recover(from fault: StoreFault) {
    (isLoaded, job.report.fault) = (false, fault)
    do {
      if fault.isDamage { try setAside(because: fault) }
      try load()
    } catch { job.report.fault = error }
  }

  private func setAside(because fault: StoreFault) throws(StoreFault) {
    isLoaded = false
    job.report.setAside = (try storage.setAside(), fault.cause)
  }

  private func report() {
    job.report.isWhole = job.report.isWhole || job.wantsAll
    (job.report.stamp, job.report.fileFault) = (lastStamp, files.fault.take())
    if job.report.isWhole {
      job.report.unkept = Set(services.filter { $1.bytes > 0 }.keys).subtracting(job.policies.keys)
    }
    for type in job.policies.keys {
      job.report.services[type] = self[type].takeReport(isWhole: job.report.isWhole)
      if self[type].isExpiring { job.report.isExpiring = true }
    }
  }
}
