import EightwayWire

/// The logs of one service in a store: what enters them, which write to a key stays, and what expires.
final class ServiceArchive {
  /// What a row takes besides its record, and a file besides its bytes.
  private static let rowCost = 128
  private static let fileCost = 4096
  private static let mostSessions = 16_384
  /// So many logs that have expired whole are remembered, so that a box which returns with one
  /// cannot bring it back, and an old cursor is told of its gap.
  private static let keptEmptyLogs = 32

  let type: ServiceType
  private(set) var logs: [LogID: Catalog.Log] = [:]
  private(set) var sessionNumbers: [Label: Int] = [:]
  private(set) var forgotten = ForgottenMessages()
  /// Whether more was due to go than one job had time for, and whether some of that is too old.
  private(set) var isExpiring = false
  private(set) var hasExpiredRows = false

  private unowned let archive: Archive
  private var sessions: [Int: Catalog.Session] = [:]
  /// For each log that has rows, an offset that none of them is below.
  private var oldest: [LogID: Int] = [:]
  private var changed = (logs: Set<LogID>(), sessions: Set<Int>())
  private var added = (rows: 0, bytes: 0)
  private var report = StoreReport.Service()
  private var unreported: Set<LogID> = []
  private var rowBytes = 0

  init(of type: ServiceType, in archive: Archive) { (self.type, self.archive) = (type, archive) }

  /// What counts against `size`. Each entry's cost has its file, which the disk has only once.
  var bytes: Int { max(0, rowBytes - archive.files.repeatedBytes[type, default: 0]) }

  private var storage: any Storage { archive.storage }

  // MARK: Loading and saving

  func load(_ session: Catalog.Session, as number: Int) {
    (sessions[number], sessionNumbers[session.id.name]) = (session, number)
  }

  func load(_ log: Catalog.Log, as id: LogID) throws(StoreFault) {
    (logs[id], rowBytes) = (log, rowBytes + log.bytes)
    guard log.bytes > 0 else { return }
    oldest[id] = log.expired
    var rows = RowMerge([RowMerge.Source(id, by: .files, past: log.floor)], in: storage)
    while let row = try rows.next() {
      let entry = try archive.entry(of: row)
      list(entry)
      if let id = entry.forgotten { forgotten.insert(id) }
    }
  }

  func takeChanges(into catalog: inout Catalog) {
    for id in changed.logs { catalog.logs.updateValue(logs[id], forKey: id) }
    for number in changed.sessions {
      catalog.sessions.updateValue(sessions[number], forKey: number)
    }
    unreported.formUnion(changed.logs)
    changed = ([], [])
  }

  func takeReport(isWhole: Bool) -> StoreReport.Service {
    var report = exchange(&report, with: StoreReport.Service())
    for id in isWhole ? Set(logs.keys) : unreported {
      let log = logs[id].map {
        StoreReport.Log(
          head: $0.head, newest: $0.newest, born: archive.instant(at: $0.born),
          assumedBorn: archive.instant(at: $0.birth(ofEntryAt: 0)))
      }
      report.logs.updateValue(log, forKey: id)
      report.version = max(report.version, logs[id]?.version ?? 0)
    }
    unreported = []
    (report.bytes, report.messages) = (bytes, logs.values.reduce(0) { $0 + $1.messages })
    archive.files.report(on: type, isWhole: isWhole, in: &report)
    return report
  }

  // MARK: Logs

  /// Starts a log if it is new. Of two opinions of its age, the higher counts.
  @discardableResult
  func adopt(_ id: LogID, born: Int, assumedBorn: Int = .max) -> Catalog.Log {
    var log = logs[id] ?? Catalog.Log(of: type)
    if logs[id] == nil { (log.born, log.assumedBorn) = (born, min(born, assumedBorn)) }
    log.born = min(log.born, born)
    logs[id] = log
    changed.logs.insert(id)
    return log
  }

  /// The box seems to have been off for so long. Its date may only have been put right, so no log
  /// becomes older than its newest entry's own date says. Returns whether that expires anything.
  func assume(_ downtime: Int, until date: Int, for ids: Set<LogID>) throws(StoreFault) -> Bool {
    var expires = false
    for id in ids {
      guard var log = logs[id] else { continue }
      var born = log.assumedBorn - downtime
      let rows = try storage.scan(id, by: .all, past: log.head + 1, isAscending: false, limit: 1)
      if let newest = try rows.first.map(archive.entry), newest.time > 0 {
        born = max(born, archive.now - (date - newest.time) - newest.offset)
      }
      log.assumedBorn = min(log.assumedBorn, born)
      logs[id] = log
      changed.logs.insert(id)
      if let offset = oldest[id], let policy = archive.job.policies[type], !rows.isEmpty {
        expires = expires || isOver(log.birth(ofEntryAt: offset), by: policy)
      }
    }
    return expires
  }

  /// Another box has more of the log, and so has the later word on how old it is assumed to be.
  func correct(_ id: LogID, assumedBorn: Int) {
    logs[id].modify { $0.assumedBorn = max($0.assumedBorn, min($0.born, assumedBorn)) }
  }

  /// There is nothing more to be had up to `head`. What there was up to `lost` has expired elsewhere.
  func advance(_ id: LogID, to head: Int, newest: Int = 0, lost: Int = 0) {
    guard var log = logs[id] else { return }
    if lost > log.lost { (log.lost, report.hasGap) = (lost, true) }
    (log.head, log.newest) = (max(log.head, head), max(log.newest, newest))
    if log.bytes == 0 { log.floor = log.head }
    logs[id] = log
    changed.logs.insert(id)
    archive.saw(stamp: head)
  }

  // MARK: Entries

  /// For one of this box's own peers. What other boxes have taken cannot be turned down.
  func refusal(of entry: Entry) -> Failure? {
    guard sessions.count >= Self.mostSessions, sessionNumbers[entry.session.name] == nil else {
      return nil
    }
    return Failure(.notKept, "the box is at its limit of \(Self.mostSessions) kept sessions")
  }

  /// Whether an entry from another box is too old to take. A key is not taken from before the last
  /// thing that has expired, since that may have been its removal.
  func hasExpired(_ entry: Entry, by policy: KeepPolicy) -> Bool {
    guard let birth = logs[entry.id.log]?.birth(ofEntryAt: entry.offset) else { return true }
    return isOver(birth, by: policy)
      || entry.note.kind.isKeyed
        && logs.contains { id, log in
          id != entry.id.log && log.expired > 0 && birth < log.birth(ofEntryAt: log.expired)
        }
  }

  /// For the next entry of a log that has been adopted.
  func add(_ entry: Entry, record: [UInt8]) throws(StoreFault) {
    let (id, kind) = (entry.id, entry.note.kind)
    advance(id.log, to: id.stamp - 1, newest: entry.offset)
    defer { advance(id.log, to: id.stamp) }
    let name = kind == .receipt ? Self.receipts : entry.session.name
    let key = kind.isKeyed ? entry.note.key : nil
    if let key {
      logs[id.log].modify { $0.version = max($0.version, entry.note.version) }
      if let session = sessionNumbers[name],
        let holder = try storage.row(ofKey: key, topic: entry.batch.topic, session: session)
      {
        guard entry.supersedes(try archive.entry(of: holder)) else { return }
        try remove(holder)
      }
    }
    if let gone = entry.forgotten {
      forgotten.insert(gone)
      for (row, copy) in try copies(of: gone, in: name) {
        try remove(row)
        archive.largeRecords.remove(row.id)
        try insert(copy, record: copy.record, in: name)
      }
    }
    try insert(entry, record: record, in: name)
  }

  /// A sender that failed over may have left one in each of two logs.
  func copies(of id: MessageID, in name: Label) throws(StoreFault) -> [(row: Row, entry: Entry)] {
    guard let session = sessionNumbers[name] else { return [] }
    let index = Row.Index.fingerprint(Row.fingerprint(id.sender, id.number), session: session)
    var rows = RowMerge(logs.map { RowMerge.Source($0, by: index, past: $1.floor) }, in: storage)
    var found: [(Row, Entry)] = []
    while let row = try rows.next() {
      let entry = try archive.entry(of: row)
      guard entry.canBeForgotten, entry.messageID(id.index) == id, id.index < entry.batch.count
      else { continue }
      found.append((row, entry))
    }
    return found
  }

  /// It leaves out what has been forgotten.
  private func insert(_ entry: Entry, record: [UInt8], in name: Label) throws(StoreFault) {
    var (entry, record) = (entry, record)
    if case let hidden = forgotten.indices(in: entry), !hidden.isEmpty {
      guard hidden.count(where: { $0 < entry.batch.count }) < entry.batch.count else { return }
      entry.batch.erase(messages: hidden)
      record = entry.record
    }
    let (id, kind) = (entry.id, entry.note.kind)
    var row = Row()
    (row.id, row.offset, row.session, row.record) = (id, entry.offset, number(of: name), record)
    row.shelf = kind.isKeyed ? .keys : kind == .receipt ? .receipts : .messages
    (row.messages, row.cost) = (entry.batch.count, record.count + Self.rowCost)
    row.fingerprint = Row.fingerprint(entry.sender, entry.number)
    if kind == .forgotten { (row.isFile, row.messages) = (true, 0) }
    if let file = entry.file {
      (row.isFile, row.cost) = (true, row.cost + Self.fileCost + FileShelf.cost(file.size))
      list(entry)
    }
    let topic = kind == .receipt ? Self.sharer(of: entry.batch.topic) : entry.batch.topic
    try storage.insert(row, topic: topic, key: kind.isKeyed ? entry.note.key : nil)
    count(row, as: 1)
    oldest[id.log] = min(oldest[id.log] ?? .max, row.offset)
    added = (added.rows + 1, added.bytes + row.cost)
    report.sessions.insert(name)
  }

  /// Receipts are filed apart from sessions, under the ID of whoever shared the file.
  static let receipts = Label.unnamed

  private static func sharer(of receipt: Topic) -> Topic {
    (try? Topic(String(receipt.text.prefix(32)))) ?? .none
  }

  // MARK: Expiry

  /// Drops the oldest rows while they are too old or too many, but only a job's worth.
  func expire(by policy: KeepPolicy) throws(StoreFault) {
    var budget = (rows: 1024 + 2 * added.rows, bytes: 16 << 20 + 2 * added.bytes)
    var rows: [LogID: RowMerge] = [:]
    var ahead: [LogID: Row] = [:]
    (added, isExpiring, hasExpiredRows) = ((0, 0), false, false)
    while let (birth, id) = oldest.lazy.map({ (self.logs[$0]?.birth(ofEntryAt: $1) ?? 0, $0) })
      .min(by: <)
    {
      hasExpiredRows = isOver(birth, by: policy)
      guard hasExpiredRows || bytes > policy.size else { return }
      isExpiring = budget.rows <= 0 || budget.bytes <= 0
      guard !isExpiring else { return }
      if let row = ahead[id] {
        try remove(row)
        logs[id].modify {
          ($0.floor, $0.lost) = (row.id.stamp, max($0.lost, row.id.stamp))
          $0.expired = max(1, row.offset)
        }
        budget = (budget.rows - 1, budget.bytes - row.cost)
      }
      let source = RowMerge.Source(id, by: .all, past: logs[id]?.floor ?? 0)
      let next = try rows[id, default: RowMerge([source], in: storage)].next()
      (ahead[id], oldest[id], hasExpiredRows) = (next, next?.offset, false)
    }
  }

  func forgetOldLogs(by policy: KeepPolicy, but own: LogID?) {
    let horizon = archive.now - 2 * Int(policy.lifetime.milliseconds)
    let old = logs.filter { $1.bytes == 0 && $0 != own }
      .map { (end: $1.birth(ofEntryAt: $1.newest), id: $0) }.filter { $0.end < horizon }
    for (_, id) in old.sorted(by: <).dropLast(Self.keptEmptyLogs) {
      (logs[id], oldest[id]) = (nil, nil)
      changed.logs.insert(id)
    }
  }

  private func list(_ entry: Entry) {
    guard let file = entry.file else { return }
    archive.files.list(file, in: type)
    archive.receipts.count(file: entry, as: 1)
  }

  private func isOver(_ birth: Int, by policy: KeepPolicy) -> Bool {
    birth + Int(policy.lifetime.milliseconds) <= archive.now
  }

  private func number(of name: Label) -> Int {
    if let known = sessionNumbers[name] { return known }
    let number = archive.newSessionNumber()
    load(Catalog.Session(SessionID(service: type, name: name), rows: 0), as: number)
    return number
  }

  private func remove(_ row: Row) throws(StoreFault) {
    if row.isFile {
      let entry = try archive.entry(of: row)
      if let file = entry.file {
        archive.files.unlist(file, in: type)
        archive.receipts.count(file: entry, as: -1)
      }
      if let id = entry.forgotten { forgotten.remove(id) }
    }
    try storage.remove(row.id)
    count(row, as: -1)
  }

  private func count(_ row: Row, as sign: Int) {
    logs[row.id.log].modify {
      ($0.bytes, $0.messages) = ($0.bytes + sign * row.cost, $0.messages + sign * row.messages)
    }
    rowBytes += sign * row.cost
    sessions[row.session]?.rows += sign
    if sign < 0, let session = sessions[row.session], session.rows == 0 {
      (sessions[row.session], sessionNumbers[session.id.name]) = (nil, nil)
    }
    changed.logs.insert(row.id.log)
    changed.sessions.insert(row.session)
  }
}

extension Optional {
  fileprivate mutating func modify(_ change: (inout Wrapped) -> Void) {
    guard var value = take() else { return }
    change(&value)
    self = value
  }
}
