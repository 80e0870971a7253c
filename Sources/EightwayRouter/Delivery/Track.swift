import EightwayWire

/// What one sender owes one recipient: a few cursors into the sender's replay log. The batches go
/// down a `Lane` if the recipient is connected here, or a `Feed` if it is on another relay.
final class Track {
  let life: Life
  let ref: Int
  unowned let origin: Origin
  private(set) var floor: Int
  private(set) var isFirst: Bool
  /// Until the recipient is known, it must be assumed that every topic gets there.
  private(set) var reach = Reach.everything

  /// May be ahead of the log: after a restart the recipient has what is still being resent.
  private(set) var acked: Int
  /// The oldest and the newest batch owed.
  private(set) var held: Int?
  private var newest = 0
  private var lastProgress = Instant.zero
  private(set) var isStuck = false

  private var lane: Lane?
  private(set) var feed: Feed?

  init(_ life: Life, ref: Int, floor: Int, isFirst: Bool, acked: Int, origin: Origin) {
    self.life = life
    self.ref = ref
    self.floor = floor
    self.isFirst = isFirst
    self.acked = acked
    self.origin = origin
  }

  // MARK: The sender's side

  func offer(_ batch: Batch, number: Int) {
    guard number > floor, number > acked, reach.allows(batch.topic) else { return }
    newest = number
    if held == nil {
      hold(number)
      restartPatience()
    }
    lane?.offer(batch, number: number)
    feed?.wake()
  }

  func offerUnreliable(_ batch: Batch) {
    guard feed == nil, reach.allows(batch.topic), lane?.offerUnreliable(batch) != true else {
      return
    }
    origin.context.drop(batch.count, because: .shed)
  }

  func hurry() {
    guard held != nil else { return }
    lane?.hurry()
    feed?.flush()
  }

  /// A stuck recipient stays stuck, so the sender waits for it only once.
  func giveUp(floor: Int, isFirst: Bool) {
    origin.dropping(self, because: .recipientStuck)
    self.floor = floor
    self.isFirst = isFirst
    hold(nil)
    lane?.open()
    feed?.restate(self)
  }

  func end() {
    origin.dropping(self, because: .recipientLeft)
    hold(nil)
    // The sender may have tracked this life anew by the time it reads an earlier `stuck`.
    if exchange(&isStuck, with: false) { origin.progressed(self, isStuckChanged: true) }
    unbind()
  }

  /// Since when an acknowledgement has been due, unless that has been reported already. A recipient
  /// that is working through others' batches is not stuck, and one on another relay is judged
  /// there for as long as that relay answers.
  var waitingSince: Instant? {
    guard held != nil, !isStuck else { return nil }
    return max(lastProgress, lane?.slot.lastProgress ?? feed?.relay.remote.lastSignOfLife ?? .zero)
  }

  func markStuck() {
    guard !exchange(&isStuck, with: true) else { return }
    origin.progressed(self, isStuckChanged: true)
    if let lane { origin.context.notices.append(.stuck(lane.slot.record)) }
  }

  // MARK: The recipient's side

  /// On a new slot it starts over: `open`, and then all that is unacknowledged.
  func bind(to slot: Slot?, reach: Reach) {
    guard slot == nil || slot !== lane?.slot || reach != self.reach else { return }
    reset(reach: reach)
    lane = slot.map { Lane(for: self, on: $0) }
    lane?.open()
  }

  /// For a track that has been `reset`.
  func bind(to feed: Feed) {
    self.feed = feed
    feed.add(self)
  }

  /// Unbinds it, and gives up the batches that no longer reach the recipient.
  func reset(reach: Reach) {
    unbind()
    self.reach = reach
    hold(nextOwed(after: 0)?.number)
  }

  func unbind() {
    lane.take()?.close()
    feed.take()?.remove(self)
  }

  func acknowledge(_ number: Int) {
    guard number > acked else { return }
    let origin = origin
    acked = number
    lane?.slot.lastProgress = origin.context.now
    origin.progressed(self, isStuckChanged: exchange(&isStuck, with: false))
    if let held, held <= number { hold(number >= newest ? nil : nextOwed(after: number)?.number) }
    if held != nil { restartPatience() }
    if origin.log.hasConfirmable { origin.settle() }
  }

  func frame(feed: Int) -> ChannelFrame {
    .track(feed: feed, ref: ref, life: life, floor: floor, isFirst: isFirst, acked: acked)
  }

  // MARK: Cursors

  func isAddressed(_ batch: Batch, _ audience: Audience) -> Bool {
    audience.includes(ref) && reach.allows(batch.topic)
  }

  func isOwed(_ entry: ReplayLog.Entry) -> Bool {
    entry.number >= held ?? .max && isAddressed(entry.batch, entry.audience)
  }

  func nextOwed(after number: Int) -> ReplayLog.Entry? {
    guard let held else { return nil }
    return origin.log.first(after: max(number, held - 1), through: newest, where: isOwed)
  }

  var shortfall: Shortfall? {
    let due = max(isFirst ? 0 : floor, held == nil ? 0 : newest)
    return due > acked ? Shortfall(recipient: life, number: due) : nil
  }

  /// At most: the batches for others that lie between its own are counted too.
  var owedBytes: Int {
    held.map { origin.log[newest].end - origin.log[$0].end + origin.log[$0].cost } ?? 0
  }

  var owedMessages: Int {
    guard let first = nextOwed(after: 0) else { return 0 }
    return sequence(first: first) { self.nextOwed(after: $0.number) }.reduce(0) {
      $0 + $1.batch.count
    }
  }

  private func hold(_ number: Int?) {
    origin.log.moveHold(from: held, to: number)
    held = number
  }

  private func restartPatience() {
    lastProgress = origin.context.now
    origin.expectProgress()
  }
}
