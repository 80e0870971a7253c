import EightwayWire

/// Keeps each turn of the loop short, and divides the time fairly when there is more to do.
///
/// Work is timed, and charged to the `Share` that caused it, and so are the writes that follow from
/// it. While a turn has time, what arrives is handled at once. The rest waits as jobs.
final class Scheduler {
  /// In nanoseconds. A turn has this for what arrives, and as much again for jobs and writes.
  private static let budget = 2_000_000
  /// How long one share runs before the next is chosen.
  private static let slice = 500_000

  let root = Share(under: nil)
  /// Who pays for what is being done.
  private(set) var payer: Share
  private(set) var meter: PeerMeter?
  /// In nanoseconds.
  private(set) var lastCharge = 0

  private let stopwatch: () -> Int
  private let memory: Memory
  /// For what no peer has asked for.
  private let overhead: Share
  /// The last reading of the stopwatch, and of the output that was waiting then.
  private var mark = (time: 0, output: 0)
  private var deadline = 0
  private var readingEnds: Int?
  private var jobsEnd: Int?
  private var isWriting = false
  /// The share whose slice it is, and whether the job that it has just been given is yet to start.
  private var running: Share?
  private var isFresh = false

  init(stopwatch: @escaping () -> Int, memory: Memory) {
    (self.stopwatch, self.memory) = (stopwatch, memory)
    overhead = Share(under: root)
    payer = overhead
  }

  var hasWork: Bool { root.next() != nil }
  var hasTime: Bool { mark.time < deadline }
  var hasTimeToRead: Bool { mark.time < readingEnds ?? .max }

  /// For anything that comes from outside.
  func beginEvent() {
    mark = (stopwatch(), memory.used.output)
    deadline = readingEnds ?? mark.time + Self.budget
    (readingEnds, payer, meter, isWriting) = (deadline, overhead, nil, false)
  }

  /// Returns whether a frame of `share` may be handled now, and if so makes that share the payer.
  func admit(_ share: Share, for meter: PeerMeter? = nil) -> Bool {
    let isItsTurn = share === running
    guard
      isItsTurn && exchange(&isFresh, with: false)
        || hasTime && (isItsTurn || !share.hasJobs) && mayRead(share)
    else { return false }
    pay(as: share, for: meter)
    return true
  }

  func pay(as share: Share, for meter: PeerMeter? = nil) { (payer, self.meter) = (share, meter) }

  /// Charges the time since the last call. `deferred` is what the loop will spend on it later.
  func charge(deferred: Int = 0) {
    let before = exchange(&mark, with: (stopwatch(), memory.used.output))
    let time = mark.time - before.time + deferred
    payer.charge(time, isWriting: isWriting, output: mark.output - before.output)
    meter?.current.time += time
    lastCharge = time
    deadline -= deferred
    jobsEnd? -= deferred
  }

  func write(to connection: Connection) { payer.addWrite(to: connection, cause: meter) }

  /// The turn's reads are over, and a job that resumes one goes by its slice.
  func beginJobs() { readingEnds = nil }

  /// Nil once there is none, or the turn is over. The caller charges each when it is done.
  func nextJob() -> Job? {
    let end = jobsEnd ?? mark.time + Self.budget
    jobsEnd = end
    if !hasTime || running?.hasWork != true {
      running = mark.time < end ? root.next() : nil
      deadline = mark.time + Self.slice
    }
    (payer, meter, isWriting, isFresh) = (running ?? overhead, nil, false, true)
    guard let running else { return nil }
    if mayRead(running), let job = running.takeJob() { return job }
    guard let write = running.takeWrite() else { return nil }
    (meter, isWriting) = (write.cause, true)
    return .write(write.connection)
  }

  var isTurnOver: Bool { mark.time >= jobsEnd ?? .max }

  func endTurn() { jobsEnd = nil }

  private func mayRead(_ share: Share) -> Bool {
    share.mayRead(withUnwritten: min(memory.limit / 8, 8 << 20))
  }
}
