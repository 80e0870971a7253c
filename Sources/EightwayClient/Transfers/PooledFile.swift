import EightwayPlatform
import EightwayWire

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// A file that a transfer uses now and then. The process keeps only a few of these open, however
/// many transfers there are, and opens the others again when their turn comes.
///
/// Use it from one task at a time.
final class PooledFile: @unchecked Sendable {
  /// The descriptors that nobody is using, least lately used first.
  private static let idle = Locked(BoundedMap<ObjectIdentifier, Int32>(capacity: .max))

  static let changed = "it was changed or replaced during the transfer"

  private let path: String
  private let flags: Int32
  private let failure: () -> Failure
  private var identity: [Int]?

  /// `flags` are those of `open`. `failure` makes the error from `errno`.
  init(_ path: String, flags: Int32, failure: @escaping () -> Failure) {
    // The app may change its working folder meanwhile.
    let folder = path.isAbsolutePath ? nil : getcwd(nil, 0)
    defer { free(folder) }
    self.path = folder.map { String(path: $0) + "/" + path } ?? path
    (self.flags, self.failure) = (flags | O_CLOEXEC, failure)
  }

  deinit { close() }

  func withDescriptor<Result>(_ body: (Int32) throws(Failure) -> Result) throws(Failure) -> Result {
    let key = ObjectIdentifier(self)
    let file = if let kept = Self.idle.withLock({ $0.remove(key) }) { kept } else { try open() }
    defer {
      Self.idle.withLock { _ = $0.insert(file, for: key) }
      Self.closeIdle(keeping: min(32, System.fileLimit / 8))
    }
    let result = try body(file)
    // What was just read may be of a later version.
    if flags & O_ACCMODE == O_RDONLY { try checkIdentity(of: file) }
    return result
  }

  func close() {
    if let file = Self.idle.withLock({ $0.remove(ObjectIdentifier(self)) }) { closeFile(file) }
  }

  private func open() throws(Failure) -> Int32 {
    let flags = identity == nil ? flags : flags & ~(O_CREAT | O_EXCL)
    var file = openFile(path, flags)
    if file < 0, errno == EMFILE || errno == ENFILE {
      Self.closeIdle(keeping: 0)
      file = openFile(path, flags)
    }
    guard file >= 0 else { throw failure() }
    do { try checkIdentity(of: file) } catch {
      closeFile(file)
      throw error
    }
    return file
  }

  private func checkIdentity(of file: Int32) throws(Failure) {
    var status = stat()
    fstat(file, &status)
    var found = [Int(truncatingIfNeeded: status.st_dev), Int(truncatingIfNeeded: status.st_ino)]
    // A new file is often given the inode of one that has just been removed.
    if flags & O_ACCMODE == O_RDONLY {
      found += [Int(status.st_size), status.modified.tv_sec, status.modified.tv_nsec]
    }
    guard found == identity ?? found else {
      throw Failure(.file, "\(path.printable): \(Self.changed)")
    }
    identity = found
  }

  private static func closeIdle(keeping most: Int) {
    while let file = idle.withLock({ idle in
      idle.count > most ? idle.oldest.flatMap { idle.remove($0.key) } : nil
    }) { closeFile(file) }
  }
}

extension stat {
  #if canImport(Glibc)
    fileprivate var modified: timespec { st_mtim }
  #else
    fileprivate var modified: timespec { st_mtimespec }
  #endif
}

private func openFile(_ path: String, _ flags: Int32) -> Int32 { open(path.cPath, flags, 0o666) }
private func closeFile(_ file: Int32) { close(file) }
