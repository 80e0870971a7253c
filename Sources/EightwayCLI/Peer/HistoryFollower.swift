import EightwayClient
import EightwayPlatform
import EightwayWire
import FoundationEssentials

/// Reads a session's history for `eightway peer`, and keeps its cursor in a file.
final class HistoryFollower: Sendable {
  /// Whether the user asked for it. A chat shows it anyway, if there is one.
  let isRequested: Bool

  private let history: History
  private let cursorFile: CursorFile?
  private let shown = Locked(0)
  private let hasCaughtUp = Locked(false)
  private let caughtUp = AsyncStream.makeStream(of: Void.self)

  init(of session: Session, isRequested: Bool, last: Int?, cursorFile: CursorFile?) throws {
    (self.isRequested, self.cursorFile) = (isRequested, cursorFile)
    history = try session.history(
      of: isRequested ? [.messages, .state] : .messages, topics: nil, last: last,
      after: cursorFile?.start)
  }

  /// Returns when the session has been left.
  func follow(_ show: (History.Item) async throws -> Void) async throws {
    defer { caughtUp.continuation.finish() }
    for try await item in history {
      try await show(item)
      shown.withLock { $0 += 1 }
      guard case .caughtUp = item else { continue }
      hasCaughtUp.withLock { $0 = true }
      caughtUp.continuation.finish()
    }
  }

  var isCaughtUp: Bool { hasCaughtUp.withLock { $0 } }

  func waitUntilCaughtUp() async { for await _ in caughtUp.stream {} }

  /// Throws once it has had no box for the grace.
  func watchForOutage() async throws {
    var since = ContinuousClock.now
    while true {
      try await Task.sleep(for: .milliseconds(200))
      guard let grace = history.graceIfOffline else {
        since = .now
        continue
      }
      guard since.duration(to: .now) >= .milliseconds(grace.milliseconds) else { continue }
      throw Failure(.unreachable, "no box with the history was in reach for \(grace)")
    }
  }

  /// The file never gets ahead of the output, or of the files that `transfers` has yet to fetch.
  /// So a peer that is killed may repeat a little, but misses nothing.
  func saveCursor(after transfers: FileTransfers) async throws {
    guard let cursorFile else { return }
    let (cursor, items) = history.progress
    for _ in 0..<100 where shown.withLock({ $0 }) < items {
      try await Task.sleep(for: .milliseconds(2))
    }
    guard shown.withLock({ $0 }) >= items, transfers.hasFetchedAll else { return }
    await Output.standard.finish()
    if !Output.standard.isBroken { try cursorFile.save(cursor) }
  }
}

/// A file that holds one cursor, and is replaced whole.
final class CursorFile: Sendable {
  /// Nil if there was none yet.
  let start: String?

  private let path: String
  private let saved = Locked("")

  /// It is written at once, so that a bad path is found before anything is read.
  init(_ path: String) throws(Failure) {
    // Replacing a link would leave its target behind.
    self.path = URL(filePath: path).resolvingSymlinksInPath().path
    let text = FileSystem.exists(path) ? try TextFile.text(at: path, limit: 16 << 20) : ""
    start = text.allSatisfy(\.isWhitespace) ? nil : text.filter { !$0.isWhitespace }
    let cursor: Cursor
    do { cursor = try start.map(Cursor.init(parsing:)) ?? Cursor() } catch {
      throw Failure(.invalid, "\(path.printable): \(error.message)")
    }
    try save(cursor.description)
  }

  func save(_ cursor: String) throws(Failure) {
    try saved.withLock { saved throws(Failure) in
      guard saved != cursor else { return }
      try FileSystem.replace(path, with: cursor + "\n")
      saved = cursor
    }
  }
}
