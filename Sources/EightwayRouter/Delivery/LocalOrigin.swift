import EightwayWire

/// The relay's duty to a sender that joined here: to get each batch to the peers that it tracks,
/// and to tell it what is confirmed and who is stuck. Only the sender changes whom it tracks.
final class LocalOrigin: Origin {
  /// Nil once the sender has lost its connection. What it sent is still delivered.
  var slot: Slot?
  /// The number of the connection that it joined on.
  let attachment: Int
  private var feeds: [Feed] = []
  /// Whether the sender is waiting in a flush, and how much was confirmed since a write was forced.
  private var isHurried = false
  private var unannounced = 0

  init(on slot: Slot, patience: PatienceDeadlines, context: Context) {
    (self.slot, attachment) = (slot, slot.client.peer.attachment)
    super.init(
      of: slot.life, in: slot.record.session.service, patience: patience, context: context)
  }

  override func track(_ life: Life, as ref: Int, floor: Int, isFirst: Bool, acked: Int)
    throws(Failure) -> Track?
  {
    guard floor >= log.last else { throw .violation("a floor is below the latest batch") }
    return try super.track(life, as: ref, floor: floor, isFirst: isFirst, acked: acked)
  }

  /// The first batch may have any number, since the sender resumes where it was confirmed.
  func send(_ batch: Batch, number: Int, to audience: Audience) throws(Failure) {
    guard number > 0 else {
      for feed in feeds { feed.offerUnreliable(batch, to: audience) }
      return sendUnreliably(toLanes: batch, audience: audience)
    }
    guard log.last == 0 || number == log.last + 1 else {
      throw .violation("batch \(number) does not follow \(log.last)")
    }
    try store(batch, number: number, to: audience, window: context.flow.window)
  }

  override func flush() {
    isHurried = log.cost > 0
    slot?.client.connection.needsFlush()
    super.flush()
  }

  /// Whether the relay is past its memory limit, and this is to blame.
  var isExcessive: Bool {
    // It cannot help having a track for each peer of its session.
    context.memory.isReplayOver && tracks.count > 2 * Limits.peersPerSession
      || context.memory.areBatchesOver && log.cost > 2 * context.allowance
  }

  /// For a sender that leaves: who may lack something, and the last batch that it should have.
  var shortfalls: [Shortfall] { allTracks.compactMap(\.shortfall) }

  /// Sends the track's batches through the feed to `relay`, which is made if there is none.
  func bind(_ track: Track, to relay: RelayFeeds, reach: Reach) {
    guard relay !== track.feed?.relay || reach != track.reach else { return }
    track.reset(reach: reach)
    if !feeds.contains(where: { $0.relay === relay }) { feeds.append(Feed(from: self, to: relay)) }
    for feed in feeds where feed.relay === relay { track.bind(to: feed) }
  }

  func remove(_ feed: Feed) { feeds.removeAll { $0 === feed } }

  /// A confirmation that nobody waits for rides on the next write, and so costs no system call.
  override func confirmed(through number: Int, cost: Int) {
    for feed in feeds { feed.confirmed() }
    guard let slot else { return }
    let connection = slot.client.connection
    connection.sendLazily(RelayFrame.confirm(slot: slot.number, number: number))
    unannounced += cost
    guard isHurried || unannounced >= context.flow.congestion / 4 else { return }
    connection.needsFlush()
    (isHurried, unannounced) = (isHurried && log.cost > 0, 0)
  }

  /// A sender hears only of changes in who is stuck.
  override func progressed(_ track: Track, isStuckChanged: Bool) {
    guard isStuckChanged else { return }
    slot?.send { .stuck(slot: $0, life: track.life, isStuck: track.isStuck, acked: track.acked) }
  }

  /// Only the sender's own relay counts these, so that each is counted once.
  override func dropping(_ track: Track, because reason: DropReason) {
    context.drop(track.owedMessages, because: reason)
  }

  override func updateAllowance() {
    slot?.allow(feeds.reduce(context.allowance) { min($0, $1.relay.allowance) })
  }
}
