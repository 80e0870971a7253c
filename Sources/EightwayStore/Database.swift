import CEightwaySQLite
import EightwayRouter
import EightwayWire
import Glibc

/// One connection to a SQLite database. One thread uses it at a time.
final class Database {
  enum Value {
    case integer(Int)
    case bytes([UInt8])
    case null

    static func text(_ text: String) -> Value { .bytes(Array(text.utf8)) }
  }

  /// One row of a result, which is valid until the next.
  struct Columns {
    fileprivate let statement: OpaquePointer

    func integer(_ column: Int32) -> Int { Int(sqlite3_column_int64(statement, column)) }

    func bytes(_ column: Int32) -> [UInt8]? {
      sqlite3_column_blob(statement, column).map {
        [UInt8](
          UnsafeRawBufferPointer(start: $0, count: Int(sqlite3_column_bytes(statement, column))))
      }
    }

    func text(_ column: Int32) -> String { String(decoding: bytes(column) ?? [], as: UTF8.self) }
  }

  private var handle: OpaquePointer?
  /// By their SQL, which never holds a value.
  private var statements: [String: OpaquePointer] = [:]

  init(_ path: String, isReadOnly: Bool = false) throws(StoreFault) {
    let access = isReadOnly ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE
    try check(sqlite3_open_v2(path.cPath, &handle, access | SQLITE_OPEN_NOMUTEX, nil))
    // For an operator's `sqlite3` that has it open.
    sqlite3_busy_timeout(handle, 1000)
  }

  deinit { close() }

  var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

  /// One that is `untouched` does not have its journal folded in.
  func close(untouched: Bool = false) {
    for statement in statements.values { sqlite3_finalize(statement) }
    statements = [:]
    guard let handle = handle.take() else { return }
    _ = untouched ? eightway_sqlite_close_untouched(handle) : sqlite3_close_v2(handle)
  }

  /// For any number of statements that take no values.
  func execute(_ script: String) throws(StoreFault) {
    try check(sqlite3_exec(handle, script, nil, nil, nil))
  }

  func run(_ sql: String, _ values: Value..., each: (Columns) throws(StoreFault) -> Void = { _ in })
    throws(StoreFault)
  {
    try run(sql, values: values, each: each)
  }

  func run(_ sql: String, values: [Value], each: (Columns) throws(StoreFault) -> Void)
    throws(StoreFault)
  {
    let statement = try prepared(sql)
    defer {
      sqlite3_reset(statement)
      sqlite3_clear_bindings(statement)
    }
    for (place, value) in zip(Int32(1)..., values) {
      switch value {
      case .integer(let integer): sqlite3_bind_int64(statement, place, Int64(integer))
      case .bytes(let bytes) where bytes.isEmpty: sqlite3_bind_zeroblob(statement, place, 0)
      case .bytes(let bytes):
        let copying = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
        try check(sqlite3_bind_blob(statement, place, bytes, Int32(bytes.count), copying))
      case .null: break
      }
    }
    while case let status = sqlite3_step(statement), status != SQLITE_DONE {
      guard status == SQLITE_ROW else { return try check(status) }
      try each(Columns(statement: statement))
    }
  }

  private func prepared(_ sql: String) throws(StoreFault) -> OpaquePointer {
    if let known = statements[sql] { return known }
    var statement: OpaquePointer?
    try check(sqlite3_prepare_v2(handle, sql, -1, &statement, nil))
    guard let statement else { throw StoreFault("a statement is empty") }
    statements[sql] = statement
    return statement
  }

  /// The statements are fixed, so one that fails as SQL or breaks a constraint has met damage too.
  private func check(_ status: Int32) throws(StoreFault) {
    guard status != SQLITE_OK else { return }
    var cause = String(cString: sqlite3_errmsg(handle)).printable
    if [SQLITE_IOERR, SQLITE_CANTOPEN].contains(status), sqlite3_system_errno(handle) != 0 {
      cause += " (\(String(cString: strerror(sqlite3_system_errno(handle)))))"
    }
    let damage = [SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR, SQLITE_CONSTRAINT]
    throw StoreFault(cause, isDamage: damage.contains(status))
  }
}
