import Dispatch
import EightwayPlatform
import EightwayWire

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// Disks block, so they are used from queues and not from a task's thread. There are only a few,
/// since each has a file open while it works.
private let diskQueues = (0..<4).map { DispatchQueue(label: "eightway.disk.\($0)") }

private func offTask<Value: Sendable>(
  with file: PooledFile, _ work: @escaping @Sendable (Int32) throws(Failure) -> Value
) async throws -> Value {
  try await withCheckedThrowingContinuation { waiter in
    diskQueues[.random(in: diskQueues.indices)].async {
      waiter.resume(with: Result { try file.withDescriptor(work) })
    }
  }
}

/// A file that is being sent. Use it from one task at a time.
final class SourceFile: @unchecked Sendable {
  /// So much of a file is read, written and hashed at a time.
  static let step = 512 << 10

  let size: Int
  private(set) lazy var digest = hash.finish()
  private let path: String
  private let file: PooledFile
  private let hash = platform.makeSHA256()
  private var offset = 0

  init(_ path: String) throws(Failure) {
    self.path = path
    file = PooledFile(path, flags: O_RDONLY | O_NONBLOCK) { FileSystem.failure("read", path) }
    size = try file.withDescriptor { file throws(Failure) in
      var status = stat()
      // Files such as those in /proc claim to be empty, and are not.
      var byte: UInt8 = 0
      guard fstat(file, &status) == 0, status.st_mode & S_IFMT == S_IFREG,
        status.st_size > 0 || pread(file, &byte, 1, 0) == 0
      else { throw Failure(.file, "\(path.printable) is not a regular file") }
      return Int(status.st_size)
    }
  }

  /// The next bytes, which go into `digest`. Empty at the end.
  func read(upTo limit: Int) async throws -> [UInt8] {
    guard offset < size else { return [] }
    return try await offTask(with: file) { [self] file throws(Failure) in
      let bytes = try read(offset..<min(size, offset + limit), from: file)
      bytes.withUnsafeBytes(hash.add)
      offset += bytes.count
      return bytes
    }
  }

  func read(_ range: Range<Int>) async throws -> [UInt8] {
    try await offTask(with: file) { [self] file throws(Failure) in try read(range, from: file) }
  }

  private func read(_ range: Range<Int>, from file: Int32) throws(Failure) -> [UInt8] {
    var count = range.count
    let bytes = [UInt8](unsafeUninitializedCapacity: count) { buffer, filled in
      count = pread(file, buffer.baseAddress, count, off_t(range.lowerBound))
      filled = max(0, count)
    }
    guard count >= 0 else { throw FileSystem.failure("read", path) }
    guard count > 0 else { throw Failure(.file, "\(path.printable): \(PooledFile.changed)") }
    return bytes
  }
}

/// A file that is being received, under a hidden name. It is made when it is first written. Use it
/// from one task at a time.
final class DraftFile: @unchecked Sendable {
  private(set) lazy var digest = hash.finish()
  private let folder: String
  private let path: String
  private let file: PooledFile
  private let hash = platform.makeSHA256()

  init(in folder: String) {
    self.folder = folder.isEmpty || folder.unicodeScalars.last == "/" ? folder : folder + "/"
    path = "\(self.folder).eightway-\(String(UInt64.random(in: 0 ... .max), radix: 16)).part"
    file = PooledFile(path, flags: O_WRONLY | O_APPEND | O_CREAT | O_EXCL) {
      FileSystem.failure("write in", folder)
    }
  }

  func append(_ chunks: [ArraySlice<UInt8>]) async throws {
    try await offTask(with: file) { [self] file throws(Failure) in
      for var rest in chunks {
        rest.withUnsafeBytes(hash.add)
        while !rest.isEmpty {
          let count = rest.withUnsafeBytes { write(file, $0.baseAddress, $0.count) }
          guard count > 0 else { throw FileSystem.failure("write in", folder) }
          rest.removeFirst(count)
        }
      }
    }
  }

  /// Returns the path that it was given, which nothing had before.
  func publish(as label: String) async throws -> String {
    try await offTask(with: file) { [self] file throws(Failure) in
      guard fsync(file) == 0 else { throw FileSystem.failure("write in", folder) }
      let (stem, ending) = Self.safeName(label)
      for number in 1...100_000 {
        let target = folder + stem + (number > 1 ? " (\(number))" : "") + ending
        if try FileSystem.publish(path, as: target) { return target }
      }
      throw Failure(.file, "there are too many files of that name")
    }
  }

  func discard() {
    file.close()
    unlink(path.cPath)
  }

  /// Never a path, hidden, an option, or more than any file system takes.
  static func safeName(_ label: String) -> (stem: String, ending: String) {
    let last = label.unicodeScalars.split { $0 == "/" || $0 == "\\" }.last.map(String.init) ?? ""
    let scalars = last.unicodeScalars.map {
      $0.isControl || $0.strayByte != nil || "<>:\"|?*".unicodeScalars.contains($0) ? "_" : $0
    }
    .drop { ".- ".unicodeScalars.contains($0) }
    let dot = scalars.suffix(12).lastIndex(of: ".") ?? scalars.endIndex
    var room = 190
    let stem = scalars[..<dot].prefix { scalar in
      room -= scalar.utf8.count
      return room >= 0
    }
    return (
      stem.isEmpty ? "file" : String(String.UnicodeScalarView(stem)),
      String(String.UnicodeScalarView(scalars[dot...]))
    )
  }
}
