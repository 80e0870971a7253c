import EightwayWire

/// All that keeping needs of a disk: SQLite and a folder, or memory in the simulation.
///
/// Rows change in one transaction, which `commit` ends. Files are outside it.
package protocol Storage: AnyObject {
  /// Opens it if need be, and undoes whatever has not been committed.
  func load() throws(StoreFault) -> Catalog
  /// Moves everything out of the way, so that `load` starts afresh. Returns where to.
  func setAside() throws(StoreFault) -> String
  /// Throws if it has found its rows damaged or removed meanwhile. Returns the files that it has
  /// found damaged, which it has set aside.
  func check() throws(StoreFault) -> [String]

  /// The row has its record.
  func insert(_ row: Row, topic: Topic, key: String?) throws(StoreFault)
  func remove(_ id: EntryID) throws(StoreFault)
  /// The first `limit` rows of a log past that stamp, in either direction.
  func scan(_ log: LogID, by index: Row.Index, past stamp: Int, isAscending: Bool, limit: Int)
    throws(StoreFault) -> [Row]
  func row(ofKey key: String, topic: Topic, session: Int) throws(StoreFault) -> Row?
  func record(of id: EntryID) throws(StoreFault) -> [UInt8]
  /// Returns once it would outlast a loss of power. `changes` has what differs from the last.
  func commit(_ changes: Catalog) throws(StoreFault)

  /// With their sizes.
  func files() throws(StoreFault) -> [String: Int]
  /// Makes the file if there is none.
  func append(_ bytes: [UInt8], to file: String) throws(StoreFault)
  func read(_ file: String, at offset: Int, count: Int) throws(StoreFault) -> [UInt8]
  /// Renames it, and returns once it would outlast a loss of power.
  func publish(_ draft: String, as file: String) throws(StoreFault)
  func remove(file: String)
}

package struct StoreFault: Error, Equatable, Sendable {
  /// Peers are told it, so it names no path.
  package let cause: String
  /// What is stored cannot be trusted. Any other fault may pass.
  package let isDamage: Bool

  package init(_ cause: String, isDamage: Bool = false) {
    (self.cause, self.isDamage) = (cause, isDamage)
  }

  var failure: Failure { Failure(.notKept, "the box's store has a fault: \(cause)") }
}

/// An entry as it is filed.
package struct Row: Sendable {
  package enum Shelf: Int, Sendable { case messages, keys, receipts }

  package enum Index: Sendable {
    case all
    case files
    case session(Int, Shelf, Topic?)
    /// Among a session's messages. No index leads to them, so it reads through those.
    case fingerprint(Int, session: Int)
  }

  package var id = EntryID(log: 0, stamp: 0)
  package var offset = 0
  /// By its number in the catalog.
  package var session = 0
  package var shelf = Shelf.messages
  /// Whether it is read at each start: it lists a file, or says that something is forgotten.
  package var isFile = false
  package var messages = 0
  /// What it counts against `size`.
  package var cost = 0
  /// The same for two copies of one batch.
  package var fingerprint = 0
  /// A scan may leave out a large one.
  package var record: [UInt8]?

  package init() {}

  static func fingerprint(_ sender: Life, _ number: Int) -> Int {
    Int(truncatingIfNeeded: sender.number &+ UInt64(truncatingIfNeeded: number))
  }
}

/// What a store knows besides its rows. Its times are *run time*: the milliseconds for which boxes
/// have run with this store, which no change of the date disturbs.
package struct Catalog: Sendable {
  package struct Log: Sendable {
    package let service: ServiceType
    /// It has had every entry up to `head`. None up to `floor` is left, and `lost` is the last that
    /// has expired, here or before it came.
    package var head = 0
    package var floor = 0
    package var lost = 0
    /// The offsets of its newest entry, and of the last that has expired here.
    package var newest = 0
    package var expired = 0
    /// When it began, as far as boxes have seen time pass, and if dates are to be believed too.
    package var born = 0
    package var assumedBorn = 0
    package var bytes = 0
    package var messages = 0
    /// The highest of its writes to keys.
    package var version = 0

    package init(of service: ServiceType) { self.service = service }

    func birth(ofEntryAt offset: Int) -> Int { min(born, assumedBorn) + offset }
  }

  package struct Session: Sendable {
    package let id: SessionID
    package var rows: Int

    package init(_ id: SessionID, rows: Int) { (self.id, self.rows) = (id, rows) }
  }

  package var runTime = 0
  /// The date at run time 0, by the last clock that looked right. 0 if there has been none.
  package var epoch = 0
  /// Among changes, nil stands for one that has gone.
  package var logs: [LogID: Log?] = [:]
  package var sessions: [Int: Session?] = [:]

  package init() {}
}
