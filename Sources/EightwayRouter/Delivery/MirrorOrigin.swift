import EightwayWire

/// The copy of a sender's origin at the relay of some of its recipients. It takes its orders from
/// a `Feed`, replays to those recipients, judges whether they are stuck, and reports back.
final class MirrorOrigin: Origin {
  /// It holds this in turn, until this is closed.
  let relay: RelayFeeds
  let feed: Int
  /// The last batch that the sender has asked to have confirmed at once.
  private var flushed = 0

  init(
    of sender: Life, in session: SessionLoad, feed: Int, from relay: RelayFeeds,
    among origins: Origins, context: Context
  ) {
    (self.relay, self.feed) = (relay, feed)
    super.init(of: sender, in: session, among: origins, context: context)
    relay.mirrors[feed] = self
  }

  /// Whether a batch is arriving, or on its way to a recipient that is not stuck.
  var isMoving: Bool { queuedBytes > 0 || allTracks.contains { $0.isOwing && !$0.isStuck } }

  /// It gets only the batches that concern it. It is `busy` if one does not fit through no fault of
  /// the sender's.
  func send(_ batch: Batch, number: Int, to audience: Audience) throws(Failure) {
    guard number > 0 else { return sendUnreliably(toLanes: batch, audience: audience) }
    guard number > log.last else { throw .violation("batch \(number) does not follow \(log.last)") }
    // It may trail the sender's window a little.
    do { try store(batch, number: number, to: audience, window: 2 * context.flow.window) } catch {
      // For a recipient that it does not know it keeps every topic, while the sender may know better.
      let keepsTooMuch = allTracks.contains { $0.isOwing && $0.recipient.session == nil }
      throw keepsTooMuch ? Failure(.busy, "one of its recipients is not known here") : error
    }
    offerStored()
  }

  override func flush() {
    flushed = log.last
    relay.remote.hurry()
    super.flush()
  }

  override func close() {
    relay.mirrors[feed] = nil
    super.close()
  }

  /// The sender's relay hears of every acknowledgement, since only it can confirm.
  override func progressed(_ track: Track, isStuckChanged: Bool) {
    let frame = ChannelFrame.progress(
      feed: feed, life: track.life, acked: track.acked, isStuck: track.isStuck)
    let isAwaited = log.cost > context.flow.small || log.count == 0 || log[0].number <= flushed
    if isAwaited || isStuckChanged {
      relay.remote.sendAtOnce(frame)
    } else {
      relay.remote.sendLate(frame)
    }
  }

  override func updateAllowance() { relay.tellAllowance(of: account) }
}
