import EightwayWire

/// The connections with output that is in no hurry. All wait equally long, so a queue is enough.
final class DelayedFlushQueue {
  private static let wait = Interval.milliseconds(50)

  private var queue = Queue<(connection: Connection, since: Instant)>()
  private(set) var deadline = Instant.never

  func add(_ connection: Connection, now: Instant) {
    if queue.isEmpty { deadline = now + Self.wait }
    queue.append((connection, now))
  }

  func release(at now: Instant) {
    guard now >= deadline else { return }
    while let entry = queue.first, entry.since + Self.wait <= now {
      queue.dequeue()
      entry.connection.endDelay(since: entry.since)
    }
    // In steps, so that a busy relay does not wake for each.
    deadline = queue.first.map { $0.since + Self.wait + .milliseconds(10) } ?? .never
  }

  func removeAll() { (queue, deadline) = (Queue(), .never) }
}
