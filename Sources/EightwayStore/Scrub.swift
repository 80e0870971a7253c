import EightwayLinux
import EightwayPlatform
import EightwayRouter
import EightwayWire
import Glibc

/// Looks for damage on a thread of its own: in the whole store once, and then in each file that
/// is being fetched.
final class Scrub: Sendable {
  private struct State {
    var damage: StoreFault?
    var files: [String] = []
    var unchecked = Queue<String>()
    /// When each was last asked for, in nanoseconds.
    var rechecked = BoundedMap<String, Int>(capacity: 1024)
    var isRunning = true
    var isStopped = false
  }

  /// A whole class that fetches one file has it checked once.
  private static let restNanoseconds = 60_000_000_000

  private let folder: FileFolder
  private let state = Locked(State())

  init(of database: String, and folder: FileFolder) {
    self.folder = folder
    start { [self] () throws(StoreFault) in
      try checkRows(of: Tables(Database(database, isReadOnly: true)))
      for name in try folder.sizes().keys { try check(name) }
    }
  }

  func recheck(_ name: String) {
    let now = System.nanoseconds
    let isIdle = state.withLock { state in
      guard state.rechecked[name].map({ now - $0 > Self.restNanoseconds }) ?? true,
        state.unchecked.count < 1024
      else { return false }
      state.rechecked.insert(now, for: name)
      state.unchecked.append(name)
      return !exchange(&state.isRunning, with: true)
    }
    if isIdle { start {} }
  }

  func stop() { state.withLock { $0.isStopped = true } }

  /// Returns the files whose bytes do not have the hash in their names.
  func takeFindings() throws(StoreFault) -> [String] {
    let (damage, files) = state.withLock { ($0.damage, exchange(&$0.files, with: [])) }
    if let damage { throw damage }
    return files
  }

  private var isStopped: Bool { state.withLock { $0.isStopped } }

  private func start(_ first: @escaping @Sendable () throws(StoreFault) -> Void) {
    startThread { [self] in
      // On Linux this concerns only the calling thread.
      _ = nice(10)
      do throws(StoreFault) { try first() } catch {
        // Any other fault is the store's own to meet and report.
        if error.isDamage { state.withLock { $0.damage = error } }
      }
      while let name = takeUnchecked() { try? check(name) }
    }
  }

  private func takeUnchecked() -> String? {
    state.withLock {
      $0.isRunning = !$0.unchecked.isEmpty
      return $0.unchecked.dequeue()
    }
  }

  private func checkRows(of tables: Tables) throws(StoreFault) {
    try tables.database.run("PRAGMA integrity_check(1)") { columns throws(StoreFault) in
      guard columns.text(0) == "ok" else {
        throw StoreFault(String(columns.text(0).prefix(200)).printable, isDamage: true)
      }
    }
    var place = 0
    while !isStopped, let next = try tables.verifyRows(after: place) { place = next }
  }

  private func check(_ name: String) throws(StoreFault) {
    guard !name.hasSuffix(".part") else { return }
    let hash = LinuxPlatform().makeSHA256()
    for offset in stride(from: 0, to: .max, by: 1 << 20) {
      guard !isStopped else { return }
      let bytes = try folder.read(name, at: offset, count: 1 << 20)
      if bytes.isEmpty { break }
      bytes.withUnsafeBytes(hash.add)
    }
    // One that has expired meanwhile has read as empty.
    guard !name.hasSuffix(hash.finish().hex), FileSystem.exists(folder.path(of: name)) else {
      return
    }
    state.withLock { if !$0.files.contains(name) { $0.files.append(name) } }
  }
}
