import EightwayWire

/// Connections whose output waits a while for more to go with it. All wait equally long, so a
/// queue is enough.
final class DelayedFlushQueue {
  struct Entry {
    let connection: Connection
    let since: Instant
    /// Who is to pay for the write.
    let share: Share
    let cause: PeerMeter?
  }

  var wait: Interval
  /// How late one may be let go, so that a busy relay does not wake for each.
  private let slack: Interval
  private var queue = Queue<Entry>()

  init(wait: Interval, slack: Interval = .zero) { (self.wait, self.slack) = (wait, slack) }

  var deadline: Instant { queue.isEmpty ? .never : queue[0].since + wait + slack }

  func add(_ entry: Entry) { queue.append(entry) }

  func takeDue(at now: Instant) -> Entry? {
    !queue.isEmpty && queue[0].since + wait <= now ? queue.dequeue() : nil
  }

  func removeAll() { queue = Queue() }
}
