import EightwayPlatform
import EightwayRouter
import EightwayWire
import Glibc

/// A store in a folder: `store.db`, and beside it `files`. It is made when it is first loaded.
package final class DiskStorage: Storage {
  /// What is left free, since expiry needs room for its journal before it can make any.
  private static let reserve = 64 << 20

  private let folder: String
  private let shelf: FileFolder
  private var tables: Tables?
  private var scrub: Scrub?
  private var openedInode: ino_t?
  /// Whether there was room for rows when this transaction first added one.
  private var hasCheckedRoom = false
  /// The descriptor that holds the folder's lock.
  private var lock: Int32?

  package init(in folder: String) { (self.folder, shelf) = (folder, FileFolder(folder + "/files")) }

  deinit { close() }

  private var path: String { folder + "/store.db" }

  package func load() throws(StoreFault) -> Catalog {
    if let database = tables?.database, database.isInTransaction {
      do { try database.execute("ROLLBACK") } catch { close() }
    }
    return try opened().catalog()
  }

  package func setAside() throws(StoreFault) -> String {
    tables?.database.close(untouched: true)
    close()
    do { return try FileSystem.setAside(folder) } catch {
      throw .system("it is damaged, and cannot be moved")
    }
  }

  package func check() throws(StoreFault) -> [String] {
    // SQLite would go on writing to a file that nobody could ever open again.
    if let tables, inode(of: path) != openedInode {
      tables.database.close(untouched: true)
      close()
      throw StoreFault("its database was removed or replaced while the relay ran")
    }
    let files = try scrub?.takeFindings() ?? []
    for name in files {
      try? FileSystem.createFolder(folder + "/damaged")
      rename(shelf.path(of: name).cPath, "\(folder)/damaged/\(name)".cPath)
    }
    return files
  }

  package func insert(_ row: Row, topic: Topic, key: String?) throws(StoreFault) {
    let tables = try writing()
    if !exchange(&hasCheckedRoom, with: true) { try checkRoom(beside: tables.freeBytes()) }
    try tables.insert(row, topic: topic, key: key)
  }

  package func remove(_ id: EntryID) throws(StoreFault) { try writing().remove(id) }

  package func scan(
    _ log: LogID, by index: Row.Index, past stamp: Int, isAscending: Bool, limit: Int
  ) throws(StoreFault) -> [Row] {
    try opened().scan(log, by: index, past: stamp, isAscending: isAscending, limit: limit)
  }

  package func row(ofKey key: String, topic: Topic, session: Int) throws(StoreFault) -> Row? {
    try opened().row(ofKey: key, topic: topic, session: session)
  }

  package func record(of id: EntryID) throws(StoreFault) -> [UInt8] { try opened().record(of: id) }

  package func commit(_ changes: Catalog) throws(StoreFault) {
    // One that changes nothing is there to learn whether the disk works.
    if changes.logs.isEmpty { try checkRoom(beside: opened().freeBytes()) }
    try writing().save(changes)
    try opened().database.run("COMMIT")
  }

  package func files() throws(StoreFault) -> [String: Int] { try shelf.sizes() }

  package func append(_ bytes: [UInt8], to file: String) throws(StoreFault) {
    try checkRoom(beside: 0)
    try shelf.append(bytes, to: file)
  }

  package func read(_ file: String, at offset: Int, count: Int) throws(StoreFault) -> [UInt8] {
    if offset == 0 { scrub?.recheck(file) }
    return try shelf.read(file, at: offset, count: count)
  }

  package func publish(_ draft: String, as file: String) throws(StoreFault) {
    try shelf.publish(draft, as: file)
  }

  package func remove(file: String) { unlink(shelf.path(of: file).cPath) }

  private func writing() throws(StoreFault) -> Tables {
    let tables = try opened()
    guard !tables.database.isInTransaction else { return tables }
    try tables.database.run("BEGIN IMMEDIATE")
    hasCheckedRoom = false
    return tables
  }

  /// `reusable` is what the database has freed within itself.
  private func checkRoom(beside reusable: Int) throws(StoreFault) {
    var disk = statvfs()
    // Some file systems state no size.
    guard statvfs(folder.cPath, &disk) == 0, disk.f_blocks > 0 else { return }
    let unit = Double(disk.f_frsize)
    let reserve = Int(min(Double(Self.reserve), Double(disk.f_blocks) * unit / 4))
    guard Double(disk.f_bavail) * unit < Double(reserve - reusable) else { return }
    throw StoreFault("the disk is full, but for the \(reserve >> 20) MiB that expiry needs")
  }

  private func opened() throws(StoreFault) -> Tables {
    if let tables { return tables }
    try takeFolder()
    var status = stat()
    if stat(path.cPath, &status) != 0, errno == ENOENT {
      try create()
    } else if status.st_mode & S_IFMT == S_IFREG, status.st_size == 0 {
      // SQLite would take it for a new database, and delete its journal.
      throw StoreFault("its database has been cut down to nothing", isDamage: true)
    }
    let tables = Tables(try Database(path))
    do { try tables.prepare(isNew: false) } catch {
      tables.database.close(untouched: true)
      throw error
    }
    (self.tables, scrub, openedInode) = (tables, Scrub(of: path, and: shelf), inode(of: path))
    return tables
  }

  private func inode(of path: String) -> ino_t? {
    var status = stat()
    return stat(path.cPath, &status) == 0 ? status.st_ino : nil
  }

  private func takeFolder() throws(StoreFault) {
    guard lock == nil else { return }
    do { try FileSystem.createFolder(shelf.folder) } catch {
      throw .system("its folder cannot be made")
    }
    let descriptor = open(folder.cPath, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
    guard descriptor >= 0 else { throw .system("its folder cannot be opened") }
    guard flock(descriptor, LOCK_EX | LOCK_NB) == 0 else {
      Glibc.close(descriptor)
      throw StoreFault("another relay is using it; give each its own state_dir")
    }
    lock = descriptor
  }

  /// Under another name first, so that a loss of power cannot leave half a store.
  private func create() throws(StoreFault) {
    let draft = path + ".new"
    for leftover in [draft, path + "-wal", path + "-shm"] { unlink(leftover.cPath) }
    try Tables(Database(draft)).prepare(isNew: true)
    guard chmod(draft.cPath, 0o600) == 0, rename(draft.cPath, path.cPath) == 0 else {
      throw .system("it cannot be made")
    }
    for made in [folder, folder + "/.."] { try FileFolder.sync(made) }
  }

  private func close() {
    scrub.take()?.stop()
    tables = nil
    if let lock = lock.take() { Glibc.close(lock) }
  }
}

extension StoreFault {
  /// From `errno`.
  static func system(_ what: String) -> StoreFault {
    StoreFault("\(what) (\(String(cString: strerror(errno))))")
  }
}
