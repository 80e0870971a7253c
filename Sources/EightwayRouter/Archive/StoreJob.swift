import EightwayWire

/// One round of work for the store's thread: writes, one commit, and then reads. The router makes
/// it, `Archive.run` does it, and the router is given it back. Only one thread has it at a time.
package final class StoreJob: @unchecked Sendable {
  typealias Step = @Sendable (Archive) throws(StoreFault) -> Void

  var now = Instant.zero
  /// Milliseconds since 1970, if the box's clock looks right.
  var date: Int?
  /// No new entry gets a lower stamp.
  var stamp = 0
  var policies: [ServiceType: KeepPolicy] = [:]
  /// Whether the report is to have everything, and not only what has changed.
  var wantsAll = false
  /// Whether to commit even with nothing new, to see if the disk works.
  var isProbe = false
  var writes: [Step] = []
  var reads: [Step] = []
  var report = StoreReport()
}

/// What a job has changed.
struct StoreReport {
  struct Log: Equatable {
    let head: Int
    let newest: Int
    let born: Instant
    let assumedBorn: Instant
  }

  struct Service {
    /// Nil for one that is forgotten.
    var logs: [LogID: Log?] = [:]
    /// Those that have gained entries.
    var sessions: Set<Label> = []
    /// Whether it has passed over entries that it will never have.
    var hasGap = false
    /// The size of each file that it has come to lack, and nil for one that it no longer lacks.
    var missingFiles: [[UInt8]: Int?] = [:]
    var hasGainedFile = false
    var bytes = 0
    var messages = 0
    var version = 0

    var totals: Service { Service(bytes: bytes, messages: messages) }
  }

  /// None of the writes counts.
  var fault: StoreFault?
  /// How many of the last steps it had no time for.
  var writesLeft = 0
  var readsLeft = 0
  /// How long the box seems to have been off, if that expires anything.
  var expiringDowntime: Interval?
  /// In a whole report, the services that have entries and no policy.
  var unkept: Set<ServiceType>?
  var fileFault: StoreFault?
  var setAside: (place: String, cause: String)?
  var damagedFiles: [String] = []
  /// Its lists take the place of all earlier ones.
  var isWhole = false
  var isExpiring = false
  var stamp = 0
  var services: [ServiceType: Service] = [:]
}
