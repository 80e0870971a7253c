import EightwayWire

/// The relay's duty to a sender that joined here: to get each batch to the peers that it tracks,
/// and to tell it what is confirmed and who is stuck. Only the sender changes whom it tracks.
final class LocalOrigin: Origin {
  /// Nil once the sender has lost its connection. What it sent is still delivered.
  var slot: Slot?
  /// The number of the connection that it joined on.
  let attachment: Int
  /// Nil while nothing is kept, and what the sender has said of its next batch.
  var intake: Intake?
  var note: Note?
  /// Whether the sender is waiting in a flush, and how much was confirmed since a write was forced.
  private var isHurried = false
  private var unannounced = 0
  private var held: HeldBatches
  /// The latest batch that the log does not have as it was sent.
  private var lastScreened = 0

  init(on slot: Slot, holding held: HeldBatches, among origins: Origins, context: Context) {
    (self.slot, attachment, self.held) = (slot, slot.client.peer.attachment, held)
    super.init(of: slot.life, in: slot.session, among: origins, context: context)
    queuedBytes = held.heldBytes
    count()
  }

  /// For the origin that takes its place.
  var unconfirmed: HeldBatches {
    // The sender may not have heard that one was forbidden, so it is to send them all again.
    log.count > 0 && log[0].number <= lastScreened ? HeldBatches() : HeldBatches(log, before: held)
  }

  override func track(_ life: Life, as ref: Int, floor: Int, isFirst: Bool, acked: Int)
    throws(Failure) -> Bool
  {
    guard floor >= log.last else { throw .violation("a floor is below the latest batch") }
    return try super.track(life, as: ref, floor: floor, isFirst: isFirst, acked: acked)
  }

  /// The first batch may have any number, since the sender resumes where it was confirmed. A reliable
  /// one is only stored, and goes no further until `offerStored`.
  func send(_ batch: Batch, number: Int, to audience: Audience) throws(Failure) {
    guard
      let verdict = slot?.rights?.screen(
        batch, to: audience, note: number > 0 ? note : nil, in: session.id.name)
    else {
      return try take(batch, number: number, to: audience)
    }
    context.drop(verdict.count, because: .forbidden)
    guard number > 0 else { return }
    (note, lastScreened) = (nil, number)
    if let slot, batch.kind != .signals, batch.count > 0,
      slot.client.peer.features.contains(.passes)
    {
      slot.send { .forbidden(slot: $0, count: batch.count, verdict.failure) }
    }
    try take(
      verdict.substitute ?? .placeholder, number: number,
      to: verdict.substitute == nil ? .listed([]) : audience)
  }

  private func take(_ batch: Batch, number: Int, to audience: Audience) throws(Failure) {
    guard number > 0 else {
      if slot?.client.limiter?.take(
        messages: batch.ratedCount, bytes: batch.bytes.count, waitingSince: context.now,
        now: context.now) != nil
      {
        return context.drop(batch.count, because: .overRate)
      }
      for feed in feeds { feed?.offerUnreliable(batch, to: audience) }
      return sendUnreliably(toLanes: batch, audience: audience)
    }
    guard log.last == 0 || number == log.last + 1 else {
      throw .violation("batch \(number) does not follow \(log.last)")
    }
    if held.heldBytes > 0 { _ = takeHeld(number) }
    let note = note.take()
    if let intake {
      intake.take(batch, number: number, to: audience, note: note)
      log.barrier = intake.barrier
    }
    // A substitute may cost more than the sender has counted.
    let window = context.flow.window * (lastScreened > 0 ? 2 : 1)
    try store(batch, number: number, to: audience, isNoted: note != nil, window: window)
  }

  func reuse(_ number: Int) throws(Failure) {
    guard let entry = takeHeld(number) else { throw .violation("batch \(number) is not held") }
    try send(entry.batch, number: number, to: entry.audience)
    offerStored()
    // It was released while the sender could not hear.
    if entry.audience == .listed([]), let slot {
      announce(.release(slot: slot.number, number: number), freeing: entry.cost, on: slot)
    }
  }

  override func flush() {
    isHurried = log.cost > 0
    slot?.connection.needsFlush()
    super.flush()
  }

  override func close() {
    intake.take()?.detach()
    super.close()
  }

  /// For a sender that leaves: who may lack something, and the last batch that it should have.
  var shortfalls: [Shortfall] { allTracks.compactMap { $0.shortfall(in: self) } }

  /// How many deliveries are unacknowledged. It passes over the log once, and not once a track.
  var owedMessages: Int {
    var waiting = allTracks.filter(\.isOwing).map { ($0.span(in: self).lowerBound, $0.reach) }
      .sorted(by: >)
    var tracksByReach: [ReachTable.Index: Int] = [:]
    return (0..<log.count).reduce(0) { sum, index in
      while let (start, reach) = waiting.last, start == index {
        waiting.removeLast()
        tracksByReach[reach, default: 0] += 1
      }
      let batch = log[index].batch
      guard case .listed(let refs) = log[index].audience else {
        return tracksByReach.reduce(sum) {
          $0 + (reaches.allows(batch.topic, by: $1.key) ? $1.value * batch.count : 0)
        }
      }
      return sum + batch.count
        * refs.count { $0 < tracks.count && tracks[$0]?.isOwed(index, in: self) == true }
    }
  }

  /// Sends the track's batches through the feed to `relay`, which is made if there is none.
  func bind(_ track: inout Track, to relay: RelayFeeds, reach: Reach) {
    guard relay !== track.feed(in: self)?.relay || reach != reaches[track.reach] else { return }
    track.reset(reach: reach, in: self)
    let place =
      feeds.firstIndex { $0?.relay === relay } ?? feeds.firstIndex { $0 == nil } ?? feeds.count
    if place == feeds.count { feeds.append(nil) }
    let feed = feeds[place] ?? Feed(from: self, to: relay)
    (feeds[place], track.way) = (feed, .feed(UInt16(place)))
    feed.add(track)
  }

  func remove(_ feed: Feed) { feeds.firstIndex { $0 === feed }.map { feeds[$0] = nil } }

  override func confirmed(through number: Int, cost: Int) {
    for feed in feeds { feed?.confirmed() }
    if let slot { announce(.confirm(slot: slot.number, number: number), freeing: cost, on: slot) }
  }

  /// The mirror on a relay without `pacing` keeps the batch, so the sender must go on counting it.
  override func released(_ number: Int, cost: Int, by track: Track) {
    for feed in feeds { feed?.confirmed() }
    guard let slot, slot.client.isPaced, track.feed(in: self)?.relay.remote.isPaced != false else {
      return
    }
    announce(.release(slot: slot.number, number: number), freeing: cost, on: slot)
  }

  private func takeHeld(_ number: Int) -> ReplayLog.Entry? {
    queuedBytes -= held.heldBytes
    defer { queuedBytes += held.heldBytes }
    return held.take(number)
  }

  /// News that nobody waits for rides on the next write, and so costs no system call.
  private func announce(_ frame: RelayFrame, freeing cost: Int, on slot: Slot) {
    let connection = slot.connection
    frame.encode(to: &connection.outbox)
    unannounced += cost
    guard isHurried || unannounced >= min(context.flow.congestion, slot.allowance) / 4 else {
      return connection.needsFlushSoon()
    }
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
    let owed = track.span(in: self).lazy.filter { track.isOwed($0, in: self) }
    context.drop(owed.reduce(0) { $0 + log[$1].batch.count }, because: reason)
  }

  override func updateAllowance() {
    guard intake?.isExempt != true else { return slot?.allow(context.flow.window) ?? () }
    let own = account.allowance(at: context.now, flow: context.flow)
    slot?.allow(feeds.reduce(own) { min($0, $1?.allowance ?? .max) })
  }
}
