import EightwayWire

/// The relay's duty to one sender: to get each batch to the peers that it tracks, and to tell it
/// what is confirmed and who is stuck. Only the sender changes whom it tracks.
///
/// For a sender on another relay this is a mirror, which takes its orders from a `Feed` there.
final class Origin {
  struct Source {
    unowned let remote: RemoteRelay
    let feed: Int
  }

  /// What a track counts against the relay's memory limit.
  private static let trackCost = 256

  unowned let sender: Member
  let context: Context
  var log = ReplayLog()
  /// Nil unless this is a mirror.
  private let source: Source?
  private var tracks: [Track?] = []
  private var refs: [Life: Int] = [:]
  private var feeds: [Feed] = []
  private var counted = (batches: 0, tracks: 0)
  /// Whether the sender is waiting in a flush, and how much was confirmed since a write was forced.
  private var isHurried = false
  private var unannounced = 0
  private lazy var patienceTimer = Timer { [unowned self] in reportStuck() }

  init(sender: Member, mirroring source: Source? = nil, context: Context) {
    self.sender = sender
    self.source = source
    self.context = context
    if let source { source.remote.mirrors[source.feed] = sender.life }
  }

  // MARK: From the sender

  /// `recipient` is nil for a life that this relay does not know, which may yet come.
  func track(
    _ life: Life, as ref: Int, floor: Int, isFirst: Bool, acked: Int = 0, recipient: Member?
  ) throws(Failure) {
    guard source != nil || floor >= log.last else {
      throw .violation("a floor is below the latest batch")
    }
    if ref >= tracks.count { tracks += repeatElement(nil, count: ref + 1 - tracks.count) }
    if let track = tracks[ref], track.life == life {
      track.giveUp(floor: floor, isFirst: isFirst)
    } else {
      guard tracks[ref] == nil, refs[life] == nil else {
        throw .violation("a peer or a ref is tracked twice")
      }
      tracks[ref] = Track(
        life, ref: ref, floor: floor, isFirst: isFirst, acked: acked, origin: self)
      refs[life] = ref
      if let recipient { found(recipient) }
    }
    settle()
  }

  func untrack(_ ref: Int) {
    guard ref < tracks.count, let track = tracks[ref].take() else { return }
    refs[track.life] = nil
    track.end()
    settle()
  }

  /// The first batch may have any number, since the sender resumes where it was confirmed. A
  /// mirror gets only the batches that concern it, and may trail the sender's window a little.
  func send(_ batch: Batch, number: Int, to audience: Audience) throws(Failure) {
    guard number > 0 else {
      for feed in feeds { feed.offerUnreliable(batch, to: audience) }
      forEachTrack(in: audience) { $0.offerUnreliable(batch) }
      return context.pool.give(batch.bytes)
    }
    guard source == nil ? log.last == 0 || number == log.last + 1 : number > log.last else {
      throw .violation("batch \(number) does not follow \(log.last)")
    }
    try log.append(
      ReplayLog.Entry(number: number, batch: batch, audience: audience),
      window: source == nil ? context.flow.window : 2 * context.flow.window)
    forEachTrack(in: audience) { $0.offer(batch, number: number) }
    settle()
  }

  func flush() {
    isHurried = log.cost > 0
    sender.slot?.connection.needsFlush()
    forEachTrack(in: .everyone) { $0.hurry() }
  }

  // MARK: From the rest of the relay

  func track(of life: Life) -> Track? { refs[life].flatMap { tracks[$0] } }

  /// Points the track of `recipient`, if there is one, at wherever that is now. One that the
  /// sender may not reach stays unknown, so that tracking it reveals nothing.
  func found(_ recipient: Member) {
    guard let track = track(of: recipient.life) else { return }
    let reach = sender.reach(to: recipient)
    guard reach != .nothing else { return track.unbind() }
    if let remote = recipient.host, source == nil, remote.shares(sender.session.id.service) {
      track.bind(to: remote, reach: reach)
    } else {
      track.bind(to: recipient.slot, reach: reach)
    }
    settle()
  }

  /// Whether the relay is past its memory limit, and this is to blame.
  var isExcessive: Bool {
    // It cannot help having a track for each peer of its session.
    context.memory.isReplayOver && tracks.count > 2 * Limits.peersPerSession
      || context.memory.areBatchesOver && log.cost > 2 * context.allowance
  }

  /// For a sender that leaves: who may lack something, and the last batch that it should have.
  var shortfalls: [Shortfall] { allTracks.compactMap(\.shortfall) }

  var allTracks: some Sequence<Track> { tracks.lazy.compactMap { $0 } }

  /// Counts what will now never be acknowledged.
  func dropAll() { forEachTrack(in: .everyone) { drop(owedTo: $0, because: .senderLeft) } }

  func close() {
    forEachTrack(in: .everyone) { $0.unbind() }
    context.timers.cancel(patienceTimer)
    if let source { source.remote.mirrors[source.feed] = nil }
    count(batches: 0, tracks: 0)
  }

  // MARK: From its tracks and feeds

  func feed(to remote: RemoteRelay) -> Feed {
    if let feed = feeds.first(where: { $0.remote === remote }) { return feed }
    feeds.append(Feed(from: self, to: remote))
    return feeds[feeds.count - 1]
  }

  func remove(_ feed: Feed) { feeds.removeAll { $0 === feed } }

  /// Confirms what can be confirmed, after anything that may have released a hold.
  func settle() {
    if log.hasConfirmable { confirm() }
    count(batches: log.cost, tracks: refs.count * Self.trackCost + tracks.count * 8)
    source?.remote.updateAllowance()
    sender.slot?.allow(feeds.reduce(context.allowance) { min($0, $1.remote.allowance) })
  }

  /// A sender hears only of changes in who is stuck. Its relay hears of every acknowledgement.
  func report(_ track: Track, isStuckChanged: Bool) {
    guard isStuckChanged || source != nil else { return }
    let (life, acked, isStuck) = (track.life, track.acked, track.isStuck)
    if let source {
      source.remote.send(.progress(feed: source.feed, life: life, acked: acked, isStuck: isStuck))
    } else {
      sender.slot?.send { .stuck(slot: $0, life: life, isStuck: isStuck, acked: acked) }
    }
  }

  /// Only the sender's own relay counts these, so that each is counted once.
  func drop(owedTo track: Track, because reason: DropReason) {
    if source == nil { context.drop(track.owedMessages, because: reason) }
  }

  /// Called when a recipient starts to owe an acknowledgement.
  func expectProgress() {
    guard !patienceTimer.isSet else { return }
    context.timers.set(patienceTimer, to: context.now + sender.session.policy.patience)
  }

  /// A confirmation that nobody waits for rides on the next write, and so costs no system call.
  private func confirm() {
    let before = log.cost
    guard let number = log.confirm(recycling: context.pool) else { return }
    for feed in feeds { feed.confirmed() }
    guard let slot = sender.slot else { return }
    slot.connection.sendLazily(.confirm(slot: slot.number, number: number))
    unannounced += before - log.cost
    guard isHurried || unannounced >= context.flow.congestion / 4 else { return }
    slot.connection.needsFlush()
    (isHurried, unannounced) = (isHurried && log.cost > 0, 0)
  }

  private func count(batches: Int, tracks: Int) {
    context.memory.batches += batches - counted.batches
    context.memory.addReplay(batches + tracks - counted.batches - counted.tracks, now: context.now)
    counted = (batches, tracks)
  }

  private func reportStuck() {
    var next = Instant.never
    forEachTrack(in: .everyone) { track in
      guard let due = track.waitingSince.map({ $0 + sender.session.policy.patience }) else {
        return
      }
      if due <= context.now { track.markStuck() } else { next = min(next, due) }
    }
    if next != .never { context.timers.set(patienceTimer, to: next) }
  }

  @inline(__always)
  private func forEachTrack(in audience: Audience, _ body: (Track) -> Void) {
    switch audience {
    case .everyone:
      for case let track? in tracks { body(track) }
    case .listed(let listed):
      for ref in listed where ref < tracks.count { tracks[ref].map(body) }
    }
  }
}
