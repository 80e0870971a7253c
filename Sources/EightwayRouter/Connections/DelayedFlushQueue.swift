import EightwayWire

/// The connections with output that is in no hurry. All wait equally long, so one timer serves.
final class DelayedFlushQueue {
  private static let wait = Interval.milliseconds(50)

  private struct Entry {
    let connection: Connection
    let since: Instant
  }

  private unowned let context: Context
  private var queue = Queue<Entry>()
  private lazy var timer = Timer { [unowned self] in release() }

  init(context: Context) { self.context = context }

  func add(_ connection: Connection) {
    if queue.isEmpty { context.timers.set(timer, to: context.now + Self.wait) }
    queue.append(Entry(connection: connection, since: context.now))
  }

  func discardAll() {
    queue = Queue()
    context.timers.cancel(timer)
  }

  private func release() {
    while let entry = queue.first, entry.since + Self.wait <= context.now {
      queue.dequeue()
      entry.connection.endStraggling(since: entry.since)
    }
    // In steps, so that a busy relay does not wake for each.
    if let next = queue.first {
      context.timers.set(timer, to: next.since + Self.wait + .milliseconds(10))
    }
  }
}
