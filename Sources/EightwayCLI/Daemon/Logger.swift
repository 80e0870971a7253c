import EightwayPlatform
import EightwayRelay
import Glibc

/// Writes a relay's log to standard error, in the form that its reader wants.
final class Logger: Sendable {
  private let settings: Locked<LogSettings>
  /// The journal stamps lines itself, and takes their level from a prefix.
  private let isJournal: Bool

  init(_ settings: LogSettings) {
    self.settings = Locked(settings)
    var file = stat()
    isJournal =
      fstat(STDERR_FILENO, &file) == 0
      && System.environment("JOURNAL_STREAM") == "\(file.st_dev):\(file.st_ino)"
  }

  func apply(_ new: LogSettings) { settings.withLock { $0 = new } }

  @Sendable func write(_ entry: LogEntry) {
    let settings = settings.withLock { $0 }
    // Losing lines to a reader that has stalled is better than stalling the relay.
    guard entry.level.priority <= settings.level.priority, !Output.errors.isFull else { return }
    let prefix = isJournal ? "<\(entry.level.priority)>" : ""
    guard settings.format == .json else {
      return Output.errors.print(
        (isJournal ? prefix : "\(Self.time) \(entry.level): ") + entry.message)
    }
    let fields =
      [
        "time": Self.time, "level": entry.level.rawValue, "kind": entry.kind.rawValue,
        "message": entry.message,
      ] as KeyValuePairs
    Output.errors.write { output in
      output += prefix.utf8
      JSONValue.write(object: fields.map { ($0.key, .text($0.value)) }, to: &output)
      output.append(10)
    }
  }

  private static var time: String {
    var (now, parts) = (Glibc.time(nil), tm())
    var stamp = [UInt8](repeating: 0, count: 32)
    let length = strftime(&stamp, stamp.count, "%FT%TZ", gmtime_r(&now, &parts))
    return String(decoding: stamp[..<length], as: UTF8.self)
  }
}
