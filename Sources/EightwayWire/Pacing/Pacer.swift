/// Keeps the queue short on one direction of a connection, wherever on the way it would form. A
/// *mark* follows what is written, and the other end's *echo* of it says that all that has arrived.
package final class Pacer {
  package private(set) var window: CongestionWindow

  private let slice: Int
  /// Marks count the bytes written.
  private var marked = 0
  private var unmarked = 0
  private var unmarkedSince = Instant.zero
  private var isMarkWanted = true
  private var lastProbe: Instant?
  private var isProbeDue = true

  package init(flow: FlowLimits) {
    slice = flow.slice
    window = CongestionWindow(slice: slice, limit: flow.inFlight)
  }

  /// Whether more may join the `waiting` bytes of the next write. A write is kept to about a piece,
  /// since nothing in a TLS record can be read until all of it has come.
  package func hasRoom(waiting: Int, isSmall: Bool = false) -> Bool {
    guard waiting < window.piece else { return false }
    let load = window.inFlight + unmarked + waiting
    if load < (isSmall ? window.ceiling : window.size) { return true }
    // One frame that is larger than the window would leave the path idle while its echo returns.
    return !isProbeDue && window.departureCount == 1 && load < 4 * window.size
  }

  /// How much of `count` bytes of a batch to write at a time.
  package func cut(_ count: Int) -> Int { window.cut(count, atMost: Limits.segmentBytes) }

  /// A lost packet holds up echoes but not datagrams, so `mayRunAhead` gives those a second more
  /// unless a queue has been seen.
  package func hasRoomForDatagram(mayRunAhead: Bool) -> Bool {
    window.inFlight + unmarked < window.size + (mayRunAhead && !window.isQueueing ? window.rate : 0)
  }

  /// For bytes that share the path, on the connection or beside it.
  package func count(_ bytes: Int, at now: Instant) {
    if unmarked == 0 { unmarkedSince = now }
    unmarked += bytes
  }

  /// One follows the bytes that fill the window, or it would never know that it was full.
  package var isMarkDue: Bool {
    isMarkWanted || unmarked >= (window.inFlight == 0 ? window.size / 2 : window.piece)
      || window.hasRoom && window.inFlight + unmarked >= window.size
  }

  /// Counts a write that is about to be made, and returns the mark to end it with, if one is due.
  package func mark(after bytes: Int, at now: Instant) -> Int? {
    window.age(to: now)
    if let lastProbe, now >= lastProbe + max(.seconds(2), window.lastRoundTrip * 8) {
      isProbeDue = true
    }
    count(bytes, at: now)
    return isMarkDue ? mark(at: now) : nil
  }

  /// A mark to write by itself before `bytes`, now and then. Large frames alone would never show
  /// the round trip of an empty path.
  package func probe(before bytes: Int, at now: Instant) -> Int? {
    guard isProbeDue, window.inFlight == 0, bytes > 2 * slice else { return nil }
    (isProbeDue, lastProbe) = (false, now)
    count(0, at: now)
    return mark(at: now)
  }

  /// An echo of no mark that is outstanding is ignored.
  package func echoed(_ mark: Int, isStarved: Bool, at now: Instant) {
    window.isStarved = isStarved
    let arrived = mark - (marked - window.inFlight)
    if arrived > 0, mark <= marked { window.arrive(arrived, at: now) }
  }

  private func mark(at now: Instant) -> Int {
    let bytes = exchange(&unmarked, with: 0) + 1
    window.send(bytes, since: unmarkedSince, at: now)
    (marked, isMarkWanted) = (marked + bytes, false)
    return marked
  }
}
