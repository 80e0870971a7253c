import EightwayWire

/// What a relay holds for others, as counted against `RelayLimits.memory`.
struct Memory {
  var limit: Int
  /// In replay logs and tracks.
  private(set) var replay = 0
  /// The part of that which is batches. Unlike tracks, it drains if senders are closed with `busy`.
  var batches = 0
  /// The full size of each frame that has begun to arrive.
  var input = 0
  /// What waits to be written. A batch counts for each connection, though they share it.
  var output = 0
  /// It lasts a while, or every sender would burst the moment that any memory came free.
  private var shortUntil = Instant.zero

  init(limit: Int) { self.limit = limit }

  var failure: Failure { .limit(limit, "bytes of memory", "memory") }
  var isReplayOver: Bool { replay > limit }
  var areBatchesOver: Bool { batches > limit }
  var isInputOver: Bool { input > max(limit / 4, Limits.frameBytes) }
  var isOutputOver: Bool { output > limit / 4 }

  func isShort(at now: Instant) -> Bool { now < shortUntil }

  mutating func addReplay(_ bytes: Int, now: Instant) {
    replay += bytes
    if replay > limit / 2 { shortUntil = now + .seconds(10) }
  }
}
