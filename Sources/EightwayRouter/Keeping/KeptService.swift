import EightwayWire

/// What the loop knows of one service's part of the store, as of the last job.
final class KeptService {
  /// How far a peer may set the version of keys ahead of the time, which keeps room above it.
  private static let versionLead = 1 << 41

  let type: ServiceType
  var policy: KeepPolicy
  /// False until the store has said what it has.
  private(set) var isLoaded = false
  private(set) var logs: [LogID: StoreReport.Log] = [:]
  private(set) var missingFiles = BoundedMap<[UInt8], Int>(capacity: .max)
  private(set) var bytes = 0
  private(set) var messages = 0
  /// They rise when it gains a file, and when it is worth asking around for missing ones again.
  private(set) var filesGained = 0
  var filesEdition = 0
  /// The large records that are partly copied, by log.
  var partials = BoundedMap<LogID, PartialRecord>(capacity: 4)
  /// How often other boxes have been asked what they have. See `Intakes`.
  var asks = 0
  var isAskWanted = false

  /// The connections of the peers that may write keys.
  var connections = BoundedMap<StoreConnection, Void>(capacity: .max)
  private(set) var versions = HybridClock(perMillisecond: 1, highest: 1 << 44)
  /// Rises with each write to a key that is seen. Whoever is then sent anything is told the clock first.
  private(set) var writesSeen = 0
  /// Likewise for its own peers' writes, of which other boxes are told.
  private(set) var ownWrites = 0
  /// Whether its peers are to be told the clock at the next tick.
  var owesClock = false

  init(_ type: ServiceType, policy: KeepPolicy) { (self.type, self.policy) = (type, policy) }

  func head(of log: LogID) -> Int { logs[log]?.head ?? 0 }

  /// Whether a report that lists everything is of the store as it was. So it is after a write has
  /// failed, and taking that for news would have readers and other boxes bring on the next failure.
  func isUnchanged(by report: StoreReport.Service) -> Bool {
    isLoaded && report.logs.mapValues { $0?.head } == logs.mapValues { Optional($0.head) }
      && Set(report.missingFiles.filter { $1 != nil }.keys) == Set(missingFiles.all.map(\.key))
  }

  /// Returns the logs of which other boxes are to be told.
  func apply(_ report: StoreReport.Service, isWhole: Bool, now: Instant) -> [LogID] {
    if isWhole { (logs, missingFiles, isLoaded) = ([:], BoundedMap(capacity: .max), true) }
    var news: [LogID] = []
    for (id, log) in report.logs {
      if let log, log.head != logs[id]?.head || log.born != logs[id]?.born { news.append(id) }
      logs[id] = log
    }
    let files = report.missingFiles.sorted { $0.key.lexicographicallyPrecedes($1.key) }
    for (digest, size) in files {
      if size == nil { missingFiles.remove(digest) }
      guard let size, missingFiles[digest] == nil else { continue }
      missingFiles.insert(size, for: digest)
      filesEdition += 1
    }
    if report.hasGainedFile { filesGained += 1 }
    (bytes, messages) = (report.bytes, report.messages)
    merge(version: report.version, now: now)
    return news
  }

  func merge(version: Int, now: Instant) {
    if versions.merge(version, at: now) > 50 { owesClock = true }
  }

  func sawWrite(version: Int, now: Instant) {
    merge(version: version, now: now)
    writesSeen += 1
  }

  /// For a write by one of this box's peers, when the stamp clock reads `stamp`.
  func take(version: Int, stamp: Int, now: Instant) -> Int {
    let version = min(version, stamp / 1000 + Self.versionLead)
    sawWrite(version: version, now: now)
    ownWrites += 1
    return version
  }
}
