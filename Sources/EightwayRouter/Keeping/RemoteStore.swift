import EightwayWire

/// One service's store on another box, as far as this box knows, and what is under way between the
/// two. It lasts until their channel starts over.
final class RemoteStore {
  /// The heads that it had announced at some point.
  typealias Heads = [(log: LogID, head: Int)]

  /// One of the two kinds of request, for entries and for files, in both directions.
  struct Exchange {
    /// The answer to this box's request.
    var incoming = Reassembly()
    var isAwaited = false
    /// The answer to the other's. It asks again only once it has all of that.
    var outgoing: (bytes: [UInt8], offset: Int)?
    var isAnswering = false
  }

  let service: KeptService

  // What it has said.
  /// Nil until it has said anything, which it does only if it keeps the service.
  private(set) var isFaulty: Bool?
  private(set) var logs: [LogID: StoreReport.Log] = [:]
  private(set) var asks = 0
  private(set) var filesGained = 0
  /// The logs of which it may have more than this box.
  private var lead: Set<LogID> = []
  private var answers = Queue<(ask: Int, heads: Heads)>()
  /// The last of this box's asks for which this box has all that it answered.
  private(set) var caughtUpAsk = 0
  private var backlog: (heads: Heads, since: Instant)?

  // What it has been told.
  var untold: Set<LogID> = []
  var told: Holdings?
  var lastTold = Instant.zero
  var writesTold = 0

  // Copying.
  var exchanges = (entries: Exchange(), files: Exchange())
  var pull: Archive.Pull?
  var want: (digest: [UInt8], offset: Int)?
  /// The files to ask it for, with the next last, and how things stood when they were listed.
  var wanted: [[UInt8]] = []
  var wantedEdition = (ours: -1, theirs: -1)
  var lastPulled = Instant.zero
  var lastServed = Instant.zero
  var restUntil = Instant.zero

  init(of service: KeptService) { self.service = service }

  subscript(isFile isFile: Bool) -> Exchange {
    get { isFile ? exchanges.files : exchanges.entries }
    _modify { if isFile { yield &exchanges.files } else { yield &exchanges.entries } }
  }

  func hear(_ holdings: Holdings, now: Instant) {
    if holdings.isFirst { (logs, lead, backlog) = ([:], [], nil) }
    (isFaulty, asks, filesGained) = (holdings.isFaulty, holdings.asks, holdings.files)
    // An age goes on growing here, and must still fit in an entry.
    func birth(_ age: Int) -> Instant { now + .milliseconds(-min(age, Limits.stamp)) }
    for summary in holdings.logs where logs.count < 2 * Limits.logs || logs[summary.log] != nil {
      logs[summary.log] = StoreReport.Log(
        head: summary.head, newest: summary.newest, born: birth(summary.age),
        assumedBorn: birth(summary.assumedAge))
      lead.insert(summary.log)
    }
    if holdings.answers > answers.last?.ask ?? caughtUpAsk, answers.count < 64 {
      answers.append((holdings.answers, heads(at: now)))
    }
  }

  /// For when this box may have less than it had.
  func reconsider() { lead = Set(logs.keys) }

  /// What this box lacks of it. A log that ended long ago is not worth knowing of.
  func heads(at now: Instant) -> Heads {
    lead = lead.filter { id in
      guard let log = logs[id], log.head > service.head(of: id) else { return false }
      return service.logs[id] != nil
        || now - log.born < .milliseconds(log.newest) + service.policy.lifetime * 2
    }
    return lead.sorted().prefix(Limits.logs).map { ($0, logs[$0]?.head ?? 0) }
  }

  /// Notes how far this box has caught up.
  func review(at now: Instant) {
    func has(_ heads: Heads) -> Bool { heads.allSatisfy { service.head(of: $0) >= $1 } }
    while let first = answers.first, has(first.heads) {
      caughtUpAsk = first.ask
      answers.dequeue()
    }
    guard backlog.map({ has($0.heads) }) ?? true else { return }
    let lacking = heads(at: now)
    backlog = lacking.isEmpty ? nil : (lacking, now)
  }

  /// For how long this box has been waiting for something that it has announced.
  func lag(at now: Instant) -> Interval { backlog.map { now - $0.since } ?? .zero }
}
