import EightwayWire

/// One cause of work, such as a session, and the time that it has had. Shares form a tree: the
/// relay's time is divided between services, and a service's between its sessions.
///
/// This is start-time fair queuing. Whichever has had least goes next, and one that was idle starts
/// level with the one being served. So a quiet session goes ahead of any number of busy ones.
final class Share {
  /// In nanoseconds. A stall of the whole process is charged to whoever was running, so a debt is capped.
  private static let mostDebt = 20_000_000
  /// Reading may get this far ahead of writing, so that each write carries many frames.
  private static let readAhead = 10_000_000

  private let parent: Share?
  private var spent = 0
  private var isQueued = false

  /// The children that have jobs, with the next one last, and what each had spent when it was placed.
  private var waiting: [(spent: Int, share: Share)] = []
  /// What the child being served had spent.
  private var level = 0

  private var jobs = Queue<Job>()
  private var writes = Queue<(connection: Connection, cause: PeerMeter?)>()
  private var unwritten = (time: 0, bytes: 0)

  init(under parent: Share?) { self.parent = parent }

  var hasWork: Bool { !jobs.isEmpty || !writes.isEmpty }
  var hasJobs: Bool { !jobs.isEmpty }

  /// Whether it may take more input, which makes more output, before it has written some.
  func mayRead(withUnwritten limit: Int) -> Bool {
    writes.isEmpty || unwritten.time < Self.readAhead && unwritten.bytes < limit
  }

  func add(_ job: Job) {
    jobs.append(job)
    enqueue()
  }

  func addWrite(to connection: Connection, cause: PeerMeter?) {
    if writes.isEmpty { unwritten = (0, 0) }
    writes.append((connection, cause))
    enqueue()
  }

  func takeJob() -> Job? { jobs.dequeue() }

  func takeWrite() -> (connection: Connection, cause: PeerMeter?)? {
    unwritten.bytes -= unwritten.bytes / max(1, writes.count)
    return writes.dequeue()
  }

  func charge(_ time: Int, isWriting: Bool, output bytes: Int) {
    unwritten.time = max(0, unwritten.time + (isWriting ? -time : time))
    if !isWriting { unwritten.bytes += max(0, bytes) }
    spend(time)
  }

  /// The share below this one whose turn it is, if any has work.
  func next() -> Share? {
    while let (placed, child) = waiting.last {
      if placed < child.spent {
        waiting.removeLast()
        place(child)
      } else if let share = child.hasWork ? child : child.next() {
        level = max(level, placed)
        return share
      } else {
        waiting.removeLast()
        child.isQueued = false
      }
    }
    return nil
  }

  /// Those that wait to be written, in this share or below it.
  var unwrittenConnections: [Connection] {
    writes.map(\.connection) + waiting.flatMap(\.share.unwrittenConnections)
  }

  /// Jobs hold connections, which hold their shares.
  func removeAll() {
    (jobs, writes, isQueued) = (Queue(), Queue(), false)
    for (_, child) in exchange(&waiting, with: []) { child.removeAll() }
  }

  private func spend(_ time: Int) {
    guard let parent else { return }
    spent = max(spent, min(max(spent, parent.level) + time, parent.level + Self.mostDebt))
    parent.spend(time)
  }

  private func enqueue() {
    guard !isQueued, let parent else { return }
    (isQueued, spent) = (true, max(spent, parent.level))
    parent.place(self)
    parent.enqueue()
  }

  /// Behind those that have spent the same.
  private func place(_ child: Share) {
    waiting.insert(
      (child.spent, child), at: waiting.firstIndex(ofSorted: { $0.spent <= child.spent }))
  }
}
