import EightwayLinux
import EightwayPlatform
import EightwayRouter
import EightwayWire
import Glibc

/// Reads a whole store once, on a thread of its own, to find damage before a reader meets it.
final class Scrub: Sendable {
  private struct State {
    var damage: StoreFault?
    var files: [String] = []
    var isStopped = false
  }

  private let state = Locked(State())

  init(of database: String, and folder: FileFolder) {
    startThread { [self] in
      // On Linux this concerns only the calling thread.
      _ = nice(10)
      do throws(StoreFault) {
        try checkRows(of: Tables(Database(database, isReadOnly: true)))
        for (name, size) in try folder.sizes() where !name.hasSuffix(".part") {
          try check(name, size: size, in: folder)
        }
      } catch {
        // Any other fault is the store's own to meet and report.
        if error.isDamage { state.withLock { $0.damage = error } }
      }
    }
  }

  func stop() { state.withLock { $0.isStopped = true } }

  /// Returns the files whose bytes do not have the hash in their names.
  func takeFindings() throws(StoreFault) -> [String] {
    let (damage, files) = state.withLock { ($0.damage, exchange(&$0.files, with: [])) }
    if let damage { throw damage }
    return files
  }

  private var isStopped: Bool { state.withLock { $0.isStopped } }

  private func checkRows(of tables: Tables) throws(StoreFault) {
    try tables.database.run("PRAGMA integrity_check(1)") { columns throws(StoreFault) in
      guard columns.text(0) == "ok" else {
        throw StoreFault(String(columns.text(0).prefix(200)).printable, isDamage: true)
      }
    }
    var place = 0
    while !isStopped, let next = try tables.verifyRows(after: place) { place = next }
  }

  private func check(_ name: String, size: Int, in folder: FileFolder) throws(StoreFault) {
    let hash = LinuxPlatform().makeSHA256()
    for offset in stride(from: 0, to: size, by: 1 << 20) {
      guard !isStopped else { return }
      try folder.read(name, at: offset, count: 1 << 20).withUnsafeBytes(hash.add)
    }
    // One that has expired meanwhile has read as empty.
    guard !name.hasSuffix(hash.finish().hex), FileSystem.exists(folder.path(of: name)) else { return }
    state.withLock { $0.files.append(name) }
  }
}
