import EightwayRouter
import Glibc

/// The folder of a store's shared files. Their names are made of services, hashes and numbers,
/// and never of a peer's text.
struct FileFolder: Sendable {
  /// A draft is synced after every so many bytes, so that publishing it takes no long wait.
  private static let syncStep = 8 << 20

  let folder: String

  init(_ folder: String) { self.folder = folder }

  func path(of name: String) -> String { "\(folder)/\(name)" }

  func sizes() throws(StoreFault) -> [String: Int] {
    guard let listing = opendir(folder.cPath) else { throw .system("its files cannot be listed") }
    defer { closedir(listing) }
    var sizes: [String: Int] = [:]
    while let entry = readdir(listing) {
      let name = String(
        cString: UnsafeRawPointer(entry.pointer(to: \.d_name)!).assumingMemoryBound(to: CChar.self))
      var status = stat()
      if stat(path(of: name).cPath, &status) == 0, status.st_mode & S_IFMT == S_IFREG {
        sizes[name] = Int(status.st_size)
      }
    }
    return sizes
  }

  func append(_ bytes: [UInt8], to name: String) throws(StoreFault) {
    let file = open(path(of: name).cPath, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0o600)
    guard file >= 0 else { throw .system("a file cannot be made") }
    defer { close(file) }
    var rest = bytes[...]
    while !rest.isEmpty {
      let count = rest.withUnsafeBytes { write(file, $0.baseAddress, $0.count) }
      guard count > 0 else { throw .system("a file cannot be written") }
      rest.removeFirst(count)
    }
    let isSyncDue = Int(lseek(file, 0, SEEK_CUR)) % Self.syncStep < bytes.count
    guard !isSyncDue || fdatasync(file) == 0 else { throw .system("a file cannot be written") }
  }

  /// One that has gone is empty.
  func read(_ name: String, at offset: Int, count: Int) throws(StoreFault) -> [UInt8] {
    let file = open(path(of: name).cPath, O_RDONLY | O_CLOEXEC)
    guard file >= 0 || errno != ENOENT else { return [] }
    guard file >= 0 else { throw .system("a file cannot be opened") }
    defer { close(file) }
    var result = 0
    let bytes = [UInt8](unsafeUninitializedCapacity: count) { buffer, filled in
      result = pread(file, buffer.baseAddress, count, off_t(offset))
      filled = max(0, result)
    }
    guard result >= 0 else { throw .system("a file cannot be read") }
    return bytes
  }

  func publish(_ draft: String, as name: String) throws(StoreFault) {
    try Self.sync(path(of: draft))
    guard rename(path(of: draft).cPath, path(of: name).cPath) == 0 else {
      throw .system("a file cannot be named")
    }
    try Self.sync(folder)
  }

  static func sync(_ path: String) throws(StoreFault) {
    let file = open(path.cPath, O_RDONLY | O_CLOEXEC)
    guard file >= 0 else { throw .system("a file cannot be opened") }
    defer { close(file) }
    guard fsync(file) == 0 else { throw .system("a file cannot be written") }
  }
}
