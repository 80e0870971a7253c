import EightwayWire

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// Small files and folders, with errors that name the path and the cause.
package enum FileSystem {
  package static func exists(_ path: String) -> Bool {
    var status = stat()
    return lstat(path.cPath, &status) == 0 || errno != ENOENT
  }

  /// The absolute path with no link, `.` or `..` in it.
  package static func resolve(_ path: String) throws(Failure) -> String {
    guard let resolved = realpath(path.cPath, nil) else { throw failure("open", path) }
    defer { free(resolved) }
    return String(path: resolved)
  }

  /// Reads no more than `limit` bytes, whatever the file is.
  package static func bytes(at path: String, limit: Int) throws(Failure) -> [UInt8] {
    // Opening a named pipe would otherwise wait for ever for someone to write to it.
    let file = open(path.cPath, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
    guard file >= 0 else { throw failure("read", path) }
    defer { close(file) }
    _ = fcntl(file, F_SETFL, 0)
    var bytes: [UInt8] = []
    var chunk = [UInt8](repeating: 0, count: 65_536)
    while bytes.count <= limit {
      let count = read(file, &chunk, chunk.count)
      if count == 0 { return bytes }
      guard count > 0 || errno == EINTR else { throw failure("read", path) }
      bytes += chunk.prefix(max(0, count))
    }
    throw Failure(.tooLarge, "\(path.printable) is larger than the limit of \(limit) bytes")
  }

  /// Writes a file that only its owner can read, whole or not at all. Returns false, and changes
  /// nothing, if the file exists.
  package static func create(_ path: String, secret text: String) throws(Failure) -> Bool {
    try withDraft(of: path, holding: text) { draft throws(Failure) in try publish(draft, as: path) }
  }

  /// Likewise, in place of any file that is there.
  package static func replace(_ path: String, with text: String) throws(Failure) {
    try withDraft(of: path, holding: text) { draft throws(Failure) in
      guard rename(draft.cPath, path.cPath) == 0 else { throw failure("write", path) }
    }
  }

  /// Makes a new name outlast a loss of power.
  package static func syncFolder(of path: String) throws(Failure) {
    let folder = open(
      (path.pathParts.dropLast().map { $0 + "/" }.joined() + ".").cPath, O_RDONLY | O_CLOEXEC)
    guard folder >= 0 else { throw failure("write", path) }
    defer { close(folder) }
    guard fsync(folder) == 0 else { throw failure("write", path) }
  }

  /// Moves something that is damaged to the first free name beside it, and returns that.
  package static func setAside(_ path: String) throws(Failure) -> String {
    var number = 1
    while exists("\(path).damaged-\(number)") { number += 1 }
    guard rename(path.cPath, "\(path).damaged-\(number)".cPath) == 0 else {
      throw failure("move", path)
    }
    return "\(path).damaged-\(number)"
  }

  private static func withDraft<Result>(
    of path: String, holding text: String, _ body: (String) throws(Failure) -> Result
  ) throws(Failure) -> Result {
    let draft = "\(path).\(UInt32.random(in: 0 ... .max)).tmp"
    let file = open(draft.cPath, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
    guard file >= 0 else { throw failure("write", path) }
    defer {
      close(file)
      unlink(draft.cPath)
    }
    guard write(file, text, text.utf8.count) == text.utf8.count, fsync(file) == 0 else {
      throw failure("write", path)
    }
    return try body(draft)
  }

  /// Gives a finished file its name, and returns false if that is taken. The draft may remain.
  package static func publish(_ draft: String, as path: String) throws(Failure) -> Bool {
    if link(draft.cPath, path.cPath) == 0 { return true }
    if exists(path) { return false }
    // Some file systems, such as a memory card's, have no hard links.
    guard rename(draft.cPath, path.cPath) == 0 else { throw failure("write", path) }
    return true
  }

  /// Replaces what the file holds, or with `keeping` adds to it.
  package static func save(_ text: String, to path: String, keeping: Bool = false) throws(Failure) {
    guard let file = fopen(path.cPath, keeping ? "ae" : "we") else { throw failure("write", path) }
    let isWritten = fputs(text, file) >= 0
    guard fclose(file) == 0, isWritten else { throw failure("write", path) }
  }

  /// Makes a folder and those above it, for the owner alone.
  package static func createFolder(_ path: String) throws(Failure) {
    // The last part goes first, since a sandbox may refuse `mkdir` even of a folder that exists.
    func isMade() -> Bool { path.isEmpty || mkdir(path.cPath, 0o700) == 0 || errno == EEXIST }
    guard !isMade() else { return }
    guard errno == ENOENT else { throw failure("create the folder", path) }
    try createFolder(path.pathParts.dropLast().joined(separator: "/"))
    guard isMade() else { throw failure("create the folder", path) }
  }

  /// From `errno`.
  package static func failure(_ verb: String, _ path: String) -> Failure {
    let cause = String(cString: strerror(errno))
    return Failure(.file, "cannot \(verb) \(SharedKey.redacting(path.printable)): \(cause)")
  }
}
