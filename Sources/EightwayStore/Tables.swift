import EightwayLinux
import EightwayRouter
import EightwayWire

/// The tables of a store, in format 1. Each row has a checksum, since SQLite checks only its own
/// structure. Text is held as bytes, so that SQLite never interprets it.
struct Tables {
  private static let format = 1
  private static let application = 0x3857_4159

  private static let schema = """
    CREATE TABLE clock (run_time INTEGER NOT NULL, epoch INTEGER NOT NULL, checksum INTEGER NOT NULL);
    CREATE TABLE logs (
      log INTEGER PRIMARY KEY, head INTEGER NOT NULL, floor INTEGER NOT NULL, lost INTEGER NOT NULL,
      newest INTEGER NOT NULL, expired INTEGER NOT NULL, born INTEGER NOT NULL,
      assumed_born INTEGER NOT NULL, bytes INTEGER NOT NULL, messages INTEGER NOT NULL,
      version INTEGER NOT NULL, service BLOB NOT NULL, checksum INTEGER NOT NULL);
    CREATE TABLE sessions (
      session INTEGER PRIMARY KEY, entries INTEGER NOT NULL, name BLOB NOT NULL,
      checksum INTEGER NOT NULL);
    CREATE TABLE entries (
      log INTEGER NOT NULL, stamp INTEGER NOT NULL, since_birth INTEGER NOT NULL,
      session INTEGER NOT NULL, shelf INTEGER NOT NULL, is_file INTEGER NOT NULL,
      messages INTEGER NOT NULL, cost INTEGER NOT NULL, fingerprint INTEGER NOT NULL,
      checksum INTEGER NOT NULL, topic BLOB NOT NULL, key BLOB, record BLOB NOT NULL);
    CREATE UNIQUE INDEX by_log ON entries (log, stamp);
    CREATE INDEX by_session ON entries (log, session, shelf, stamp);
    CREATE INDEX by_topic ON entries (log, session, shelf, topic, stamp);
    CREATE UNIQUE INDEX by_key ON entries (session, topic, key) WHERE key IS NOT NULL;
    CREATE INDEX by_file ON entries (log, stamp) WHERE is_file;
    """

  let database: Database
  private let cryptography = LinuxPlatform().cryptography

  init(_ database: Database) { self.database = database }

  /// Makes the tables if it `isNew`, and otherwise checks that it is a store of this format.
  func prepare(isNew: Bool) throws(StoreFault) {
    if isNew {
      // Without a journal, so that the file is whole by itself when it is given its name.
      return try database.execute(
        """
        PRAGMA journal_mode = MEMORY; PRAGMA page_size = 8192; BEGIN; \(Self.schema)
        PRAGMA application_id = \(Self.application); PRAGMA user_version = \(Self.format); COMMIT;
        """)
    }
    var found = (application: 0, format: 0)
    try database.run("SELECT * FROM pragma_application_id, pragma_user_version") {
      found = ($0.integer(0), $0.integer(1))
    }
    guard found.application == Self.application, found.format > 0 else {
      throw StoreFault("it is not a store", isDamage: true)
    }
    guard found.format == Self.format else {
      throw StoreFault("it has format \(found.format), and this version knows only \(Self.format)")
    }
    try database.execute(
      """
      PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
      PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 33554432; PRAGMA trusted_schema = OFF;
      """)
  }

  /// Of the pages that removed rows have left.
  func freeBytes() throws(StoreFault) -> Int {
    var bytes = 0
    try database.run(
      "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    ) {
      bytes = $0.integer(0)
    }
    return bytes
  }

  // MARK: The catalog

  func catalog() throws(StoreFault) -> Catalog {
    var catalog = Catalog()
    try database.run("SELECT run_time, epoch, checksum FROM clock") { columns throws(StoreFault) in
      (catalog.runTime, catalog.epoch) = (columns.integer(0), columns.integer(1))
      try verify([catalog.runTime, catalog.epoch], [], columns.integer(2))
    }
    try database.run("SELECT * FROM logs") { columns throws(StoreFault) in
      let n = (0..<11).map(columns.integer)
      try verify(n, columns.bytes(11) ?? [], columns.integer(12))
      guard let service = try? ServiceType(columns.text(11)) else { throw Self.altered }
      var log = Catalog.Log(of: service)
      (log.head, log.floor, log.lost, log.newest, log.expired) = (n[1], n[2], n[3], n[4], n[5])
      (log.born, log.assumedBorn, log.bytes, log.messages) = (n[6], n[7], n[8], n[9])
      log.version = n[10]
      catalog.logs[n[0]] = log
    }
    try database.run("SELECT * FROM sessions") { columns throws(StoreFault) in
      let (number, rows, parts) = (
        columns.integer(0), columns.integer(1), columns.text(2).pathParts
      )
      try verify([number, rows], columns.bytes(2) ?? [], columns.integer(3))
      guard parts.count == 2, let service = try? ServiceType(parts[0]) else { throw Self.altered }
      catalog.sessions[number] = Catalog.Session(
        SessionID(service: service, name: Label(valid: parts[1])), rows: rows)
    }
    return catalog
  }

  func save(_ changes: Catalog) throws(StoreFault) {
    try database.run(
      "REPLACE INTO clock (rowid, run_time, epoch, checksum) VALUES (1, ?, ?, ?)",
      .integer(changes.runTime), .integer(changes.epoch),
      checksum([changes.runTime, changes.epoch], []))
    for (id, log) in changes.logs {
      guard let log else {
        try database.run("DELETE FROM logs WHERE log = ?", .integer(id))
        continue
      }
      let n = [
        id, log.head, log.floor, log.lost, log.newest, log.expired, log.born, log.assumedBorn,
        log.bytes, log.messages, log.version,
      ]
      let (v, service) = (n.map(Database.Value.integer), Array(log.service.description.utf8))
      try database.run(
        "REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", v[0], v[1], v[2], v[3],
        v[4], v[5], v[6], v[7], v[8], v[9], v[10], .bytes(service), checksum(n, service))
    }
    for (number, session) in changes.sessions {
      guard let session else {
        try database.run("DELETE FROM sessions WHERE session = ?", .integer(number))
        continue
      }
      let name = Array(session.id.description.utf8)
      try database.run(
        "REPLACE INTO sessions VALUES (?, ?, ?, ?)", .integer(number), .integer(session.rows),
        .bytes(name), checksum([number, session.rows], name))
    }
  }

  // MARK: Entries

  func insert(_ row: Row, topic: Topic, key: String?) throws(StoreFault) {
    let (n, record) = (Self.numbers(of: row), row.record ?? [])
    let v = n.map(Database.Value.integer)
    try database.run(
      "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", v[0], v[1], v[2], v[3],
      v[4], v[5], v[6], v[7], v[8], checksum(n, record), .text(topic.text),
      key.map(Database.Value.text) ?? .null, .bytes(record))
  }

  func remove(_ id: EntryID) throws(StoreFault) {
    try database.run(
      "DELETE FROM entries WHERE log = ? AND stamp = ?", .integer(id.log), .integer(id.stamp))
  }

  func scan(_ log: LogID, by index: Row.Index, past stamp: Int, isAscending: Bool, limit: Int)
    throws(StoreFault) -> [Row]
  {
    var (condition, values) = ("by_log WHERE", [Database.Value]())
    switch index {
    case .all: break
    case .files: condition = "by_file WHERE is_file AND"
    case .fingerprint(let fingerprint, let session):
      values = [session, Row.Shelf.messages.rawValue, fingerprint].map(Database.Value.integer)
      condition = "by_session WHERE session = ? AND shelf = ? AND fingerprint = ? AND"
    case .session(let session, let shelf, let topic):
      values =
        [.integer(session), .integer(shelf.rawValue)] + (topic.map { [.text($0.text)] } ?? [])
      condition =
        topic == nil
        ? "by_session WHERE session = ? AND shelf = ? AND"
        : "by_topic WHERE session = ? AND shelf = ? AND topic = ? AND"
    }
    let order = isAscending ? "stamp > ? ORDER BY stamp" : "stamp < ? ORDER BY stamp DESC"
    return try rows(
      "INDEXED BY \(condition) log = ? AND \(order) LIMIT ?",
      values + [.integer(log), .integer(stamp), .integer(limit)])
  }

  func row(ofKey key: String, topic: Topic, session: Int) throws(StoreFault) -> Row? {
    try rows(
      "INDEXED BY by_key WHERE session = ? AND topic = ? AND key = ?",
      [.integer(session), .text(topic.text), .text(key)]
    ).first
  }

  func record(of id: EntryID) throws(StoreFault) -> [UInt8] {
    let found = try rows(
      "WHERE log = ? AND stamp = ?", [.integer(id.log), .integer(id.stamp)], largest: .max)
    guard let record = found.first?.record else { throw Self.altered }
    return record
  }

  /// Checks the next few rows, and returns the place to go on from, or nil at the end.
  func verifyRows(after place: Int) throws(StoreFault) -> Int? {
    var last: Int?
    try database.run(
      "SELECT \(Self.columns), record, rowid FROM entries WHERE rowid > ? ORDER BY rowid LIMIT 256",
      .integer(place)
    ) { columns throws(StoreFault) in
      _ = try row(from: columns)
      last = columns.integer(11)
    }
    return last
  }

  private static let columns =
    "log, stamp, since_birth, session, shelf, is_file, messages, cost, fingerprint, checksum"
  private static let altered = StoreFault("a row is not as it was written", isDamage: true)

  /// Only records up to `largest` come with their rows.
  private func rows(_ selection: String, _ values: [Database.Value], largest: Int = 2048)
    throws(StoreFault) -> [Row]
  {
    var rows: [Row] = []
    try database.run(
      "SELECT \(Self.columns), iif(length(record) <= ?, record, NULL) FROM entries \(selection)",
      values: [.integer(largest)] + values
    ) { columns throws(StoreFault) in rows.append(try row(from: columns)) }
    return rows
  }

  private func row(from columns: Database.Columns) throws(StoreFault) -> Row {
    var row = Row()
    row.id = EntryID(log: columns.integer(0), stamp: columns.integer(1))
    (row.offset, row.session) = (columns.integer(2), columns.integer(3))
    (row.shelf, row.isFile) = (
      Row.Shelf(rawValue: columns.integer(4)) ?? .messages, columns.integer(5) != 0
    )
    (row.messages, row.cost) = (columns.integer(6), columns.integer(7))
    (row.fingerprint, row.record) = (columns.integer(8), columns.bytes(10))
    let sum = columns.integer(9)
    guard sum >> 32 == Self.mix(Self.numbers(of: row)) >> 32 else { throw Self.altered }
    if let record = row.record, UInt32(truncatingIfNeeded: sum) != hash(record) {
      throw Self.altered
    }
    return row
  }

  private static func numbers(of row: Row) -> [Int] {
    [
      row.id.log, row.id.stamp, row.offset, row.session, row.shelf.rawValue, row.isFile ? 1 : 0,
      row.messages, row.cost, row.fingerprint,
    ]
  }

  // MARK: Checksums

  /// Its high half is of the numbers, so that they can be checked without reading a large record.
  private func checksum(_ numbers: [Int], _ bytes: [UInt8]) -> Database.Value {
    .integer(Self.mix(numbers) & ~0xFFFF_FFFF | Int(hash(bytes)))
  }

  private func verify(_ numbers: [Int], _ bytes: [UInt8], _ sum: Int) throws(StoreFault) {
    guard case .integer(sum) = checksum(numbers, bytes) else { throw Self.altered }
  }

  private func hash(_ bytes: [UInt8]) -> UInt32 {
    cryptography.sha256(bytes).prefix(4).reduce(0) { $0 << 8 | UInt32($1) }
  }

  private static func mix(_ numbers: [Int]) -> Int {
    numbers.reduce(1) { ($0 ^ ($0 >> 29) ^ $1) &* 0x5851_F42D_4C95_7F2D }
  }
}
