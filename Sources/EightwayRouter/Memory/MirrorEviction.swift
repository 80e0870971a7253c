import EightwayWire

/// A mirror that was closed for holding too much, and whose feed is to be asked for again.
struct EvictedMirror {
  /// Long enough for the mirrors that stay to be acknowledged, so that each round makes progress.
  static let rest = Interval.seconds(1)
  /// A relay of 0.1 can only start all its feeds again, so large batches get this long to arrive.
  private static let longestRest = Interval.seconds(30)

  let feed: Int
  let relay: RelayFeeds
  let cause: Failure
  var due: Instant
  private let latest: Instant

  init(_ mirror: MirrorOrigin, because cause: Failure, at now: Instant) {
    (feed, relay, self.cause) = (mirror.feed, mirror.relay, cause)
    (due, latest) = (now + Self.rest, now + Self.longestRest)
  }

  func holdsBackRestart(at now: Instant, flow: FlowLimits) -> Bool {
    now < latest && relay.mirrors.values.contains { $0.log.cost > flow.congestion && $0.isMoving }
  }
}

extension [MirrorOrigin] {
  /// For the mirrors of one service: what each counts for among the holders of memory.
  ///
  /// They count together, so that they go before the peers that they keep busy. The small ones are
  /// bystanders, and go after the large. Of the large, one that moves is blamed only for what follows
  /// its first batch. The oldest without blame is spared.
  func weighedForEviction() -> [(mirror: MirrorOrigin, bytes: Int, isSpared: Bool)] {
    let largest = lazy.map(\.heldBytes).max() ?? 0
    let ranked = map { (mirror: $0, rank: $0.rank(isLarge: $0.heldBytes > largest / 8)) }
      .sorted { $0.rank < $1.rank }
    let spared = ranked.first { $0.rank.tier == 1 && $0.rank.blame == 0 }?.mirror
    var total = 0
    return ranked.map { mirror, _ in
      guard mirror !== spared else { return (mirror, mirror.heldBytes, true) }
      total += mirror.heldBytes
      return (mirror, total, false)
    }
  }
}

extension MirrorOrigin {
  /// The highest goes first. Of equals, that is the newest if they move, and else the oldest.
  fileprivate func rank(isLarge: Bool) -> (tier: Int, blame: Int, order: Int) {
    guard isLarge, isMoving else { return (isLarge ? 1 : 0, heldBytes, -serial) }
    return (1, log.count > 1 ? log.cost - log[0].cost : 0, serial)
  }
}
