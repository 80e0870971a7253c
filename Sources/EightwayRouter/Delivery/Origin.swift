import EightwayWire

/// One sender's unconfirmed batches, and a track for each recipient that it owes them to.
///
/// This is the part that `LocalOrigin`, for a sender connected here, shares with `MirrorOrigin`,
/// for one on another relay. They differ in whom they answer to.
class Origin: IdentityHashable {
  /// What a track counts against the relay's memory limit.
  private static let trackCost = 256

  let sender: Life
  let service: ServiceType
  let context: Context
  final var log = ReplayLog()

  private let patience: PatienceDeadlines
  private var isTimingPatience = false
  private(set) final var tracks: [Track?] = []
  private var refs: [Life: Int] = [:]
  private var counted = (batches: 0, tracks: 0)

  init(of sender: Life, in service: ServiceType, patience: PatienceDeadlines, context: Context) {
    (self.sender, self.service, self.patience, self.context) = (sender, service, patience, context)
  }

  // MARK: From the sender

  /// Returns the track if it is new, and so has yet to be routed.
  func track(_ life: Life, as ref: Int, floor: Int, isFirst: Bool, acked: Int) throws(Failure)
    -> Track?
  {
    if ref >= tracks.count { tracks += repeatElement(nil, count: ref + 1 - tracks.count) }
    if let track = tracks[ref], track.life == life {
      track.giveUp(floor: floor, isFirst: isFirst)
      return nil
    }
    guard tracks[ref] == nil, refs[life] == nil else {
      throw .violation("a peer or a ref is tracked twice")
    }
    tracks[ref] = Track(life, ref: ref, floor: floor, isFirst: isFirst, acked: acked, origin: self)
    refs[life] = ref
    return tracks[ref]
  }

  final func untrack(_ ref: Int) {
    guard ref < tracks.count, let track = tracks[ref].take() else { return }
    refs[track.life] = nil
    track.end()
    settle()
  }

  final func sendUnreliably(toLanes batch: Batch, audience: Audience) {
    forEachTrack(in: audience) { $0.offerUnreliable(batch) }
    context.pool.give(batch.bytes)
  }

  final func store(_ batch: Batch, number: Int, to audience: Audience, window: Int) throws(Failure)
  {
    try log.append(
      ReplayLog.Entry(number: number, batch: batch, audience: audience), window: window)
    forEachTrack(in: audience) { $0.offer(batch, number: number) }
    settle()
  }

  func flush() { forEachTrack(in: .everyone) { $0.hurry() } }

  // MARK: From `Delivery`

  final func track(of life: Life) -> Track? { refs[life].flatMap { tracks[$0] } }

  final var allTracks: some Sequence<Track> { tracks.lazy.compactMap { $0 } }

  /// Marks the recipients that have run out of patience as stuck.
  final func checkPatience() {
    let patience = patienceInterval
    var next = Instant.never
    for track in allTracks {
      guard let due = track.waitingSince.map({ $0 + patience }) else { continue }
      if due <= context.now { track.markStuck() } else { next = min(next, due) }
    }
    isTimingPatience = next != .never
    if isTimingPatience { self.patience.deadlines.set(self, to: next) }
  }

  func close() {
    for track in allTracks { track.unbind() }
    patience.deadlines.cancel(self)
    count(batches: 0, tracks: 0)
  }

  // MARK: From its tracks

  /// Confirms what can be confirmed, after anything that may have released a hold.
  final func settle() {
    if log.hasConfirmable, case let before = log.cost,
      let number = log.confirm(recycling: context.pool)
    {
      confirmed(through: number, cost: before - log.cost)
    }
    count(batches: log.cost, tracks: refs.count * Self.trackCost + tracks.count * 8)
    updateAllowance()
  }

  /// Called when a recipient starts to owe an acknowledgement.
  final func expectProgress() {
    guard !exchange(&isTimingPatience, with: true) else { return }
    patience.deadlines.set(self, to: context.now + patienceInterval)
  }

  // MARK: What the sender, or its relay, is told

  func confirmed(through number: Int, cost: Int) {}
  func progressed(_ track: Track, isStuckChanged: Bool) {}
  /// The track is about to give up all that it is owed.
  func dropping(_ track: Track, because reason: DropReason) {}
  func updateAllowance() {}

  private var patienceInterval: Interval {
    (context.policy.service(service) ?? ServicePolicy()).patience
  }

  private func count(batches: Int, tracks: Int) {
    context.memory.batches += batches - counted.batches
    context.memory.addReplay(batches + tracks - counted.batches - counted.tracks, now: context.now)
    counted = (batches, tracks)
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

/// When each origin is next to look for stuck recipients.
final class PatienceDeadlines {
  var deadlines = Deadlines<Origin>()
}
