import EightwayWire

/// One sender's unconfirmed batches, and a track for each recipient that it owes them to.
///
/// This is the part that `LocalOrigin`, for a sender connected here, shares with `MirrorOrigin`,
/// for one on another relay. They differ in whom they answer to.
class Origin: IdentityHashable {
  /// A track, its entry at the recipient, and the slack of both.
  static let trackCost = 64
  /// How soon to look again at a recipient whose acknowledgement may be waiting to be read.
  private static let recheck = Interval.milliseconds(100)
  /// A sender says nothing when it sheds the rest of a batch.
  private static let sliceLifetime = Interval.seconds(5)

  let sender: Life
  let session: SessionLoad
  /// No other origin of this relay has had it.
  let serial: Int
  let context: Context
  final var log = ReplayLog()
  final var reaches = ReachTable()
  /// Tracks name them by their places, so a gap stays until it is filled. A mirror has none.
  final var feeds: [Feed?] = []
  /// By ref.
  final var tracks: [Track?] = []
  /// For frames that wait for their turn, slices that wait for the rest, and batches that are held.
  final var queuedBytes = 0
  private(set) final var isClosed = false

  private let origins: Origins
  private var slices = (reliable: Reassembly(), unreliable: Reassembly())
  /// How many of the newest batches are stored and not yet offered. They are all of one burst.
  private var unoffered = 0
  private var isTimingPatience = false
  private var charge: Charge
  private var isCountedAsSender = false

  init(of sender: Life, in session: SessionLoad, among origins: Origins, context: Context) {
    (self.sender, self.session, self.origins, self.context) = (sender, session, origins, context)
    (serial, charge) = (origins.nextSerial(), Charge(.replay, to: session.account))
  }

  final var account: Account { charge.account }
  final var heldBytes: Int { charge.bytes }

  // MARK: From the sender

  /// Returns whether the track is new, and so has yet to be routed.
  func track(_ life: Life, as ref: Int, floor: Int, isFirst: Bool, acked: Int) throws(Failure)
    -> Bool
  {
    if ref >= tracks.count {
      tracks.reserveSparingly(ref + 1)
      tracks += repeatElement(nil, count: ref + 1 - tracks.count)
    }
    if tracks[ref]?.life == life {
      tracks[ref]?.giveUp(floor: floor, isFirst: isFirst, in: self)
      return false
    }
    guard tracks[ref] == nil, self.ref(of: life) == nil else {
      count()
      throw .violation("a peer or a ref is tracked twice")
    }
    let recipient = origins.endpoints.endpoint(of: life, chargedTo: account)
    recipient.add(self, ref: ref)
    tracks[ref] = Track(to: recipient, ref: ref, floor: floor, isFirst: isFirst, acked: acked)
    return true
  }

  final func untrack(_ ref: Int) {
    guard ref < tracks.count, var track = tracks[ref].take() else { return }
    track.end(in: self)
    part(from: track.recipient)
    settle()
  }

  /// Returns the batch once it has all of it. What is unreliable is not worth scarce memory.
  final func assemble(_ slice: Piece, number: Int) throws(Failure) -> Batch? {
    queuedBytes -= slices.reliable.count + slices.unreliable.count
    let bytes = number > 0 ? slices.reliable.add(slice) : slices.unreliable.add(slice)
    queuedBytes += slices.reliable.count + slices.unreliable.count
    if slices.unreliable.count > account.allowance(at: context.now, flow: context.flow) {
      shedSlices()
    } else if number == 0 {
      origins.slices.set(self, to: context.now + Self.sliceLifetime)
    }
    count()
    account.checkForShortage(at: context.now, flow: context.flow)
    return try bytes.map(Batch.init(bytes:))
  }

  /// Forgets an unreliable batch that has come only in part.
  final func shedSlices() {
    context.drop(slices.unreliable.count.signum(), because: .shed)
    queuedBytes -= exchange(&slices.unreliable, with: Reassembly()).count
    count()
  }

  final func sendUnreliably(toLanes batch: Batch, audience: Audience) {
    var shed = 0
    forEachTrack(in: audience) { if !$0.offerUnreliable(batch, in: self) { shed += batch.count } }
    context.drop(shed, because: .shed)
    context.pool.give(batch.bytes)
  }

  /// `offerStored` must follow before anything else is done with the origin, but for more of this.
  final func store(
    _ batch: Batch, number: Int, to audience: Audience, isNoted: Bool = false, window: Int
  ) throws(Failure) {
    let continuesBurst = log.wouldContinueBurst(batch, to: audience)
    if !continuesBurst { offerStored() }
    try log.append(
      ReplayLog.Entry(
        number: number, batch: batch, audience: audience, isNoted: isNoted, flow: context.flow),
      continuesBurst: continuesBurst, window: window)
    unoffered += 1
  }

  /// Each recipient is looked at once for a whole burst.
  final func offerStored() {
    guard unoffered > 0 else { return }
    let (burst, last) = (log.count - exchange(&unoffered, with: 0)..<log.count, log[log.count - 1])
    forEachTrack(in: last.audience) {
      $0.offer(burst, endingWith: last.batch, number: last.number, in: self)
    }
    settle()
  }

  func flush() { forEachTrack(in: .everyone) { $0.hurry(in: self) } }

  // MARK: From a recipient, or its relay

  final func acknowledge(_ number: Int, ref: Int) {
    let before = log.cost
    tracks[ref]?.acknowledge(number, in: self)
    if log.hasConfirmable || log.cost < before { settle() }
  }

  // MARK: From `Delivery`

  final func ref(of life: Life) -> Int? { origins.endpoints[life]?.ref(in: self) }

  final var allTracks: some Sequence<Track> { tracks.lazy.compactMap { $0 } }

  /// Marks the recipients that have run out of patience as stuck.
  final func checkPatience() {
    let (patience, now) = (patienceInterval, context.now)
    var next = Instant.never
    forEachTrack(in: .everyone) { track in
      guard let due = track.waitingSince(in: self).map({ $0 + patience }) else { return }
      if due > now {
        next = min(next, due)
      } else if track.slot?.client.isHeard(until: due) == false {
        next = min(next, now + Self.recheck)
      } else {
        track.markStuck(in: self)
      }
    }
    isTimingPatience = next != .never
    if isTimingPatience { origins.patience.set(self, to: next) }
  }

  func close() {
    forEachTrack(in: .everyone) { track in
      track.unbind(in: self)
      part(from: track.recipient)
    }
    origins.patience.cancel(self)
    origins.slices.cancel(self)
    (tracks, log, queuedBytes, isClosed) = ([], ReplayLog(), 0, true)
    count()
  }

  // MARK: From its tracks

  /// Confirms what can be confirmed, after anything that may have released a hold.
  final func settle() {
    if log.hasConfirmable, case let before = log.cost,
      let number = log.confirm(recycling: context.pool)
    {
      confirmed(through: number, cost: before - log.cost)
    }
    count()
    account.checkForShortage(at: context.now, flow: context.flow)
    updateAllowance()
  }

  /// Forgets the batches among `span` that were for that recipient alone, if an earlier one keeps
  /// them from being confirmed. So a slow recipient does not fill the window for the others.
  final func release(_ span: Range<Int>, had track: Track) {
    var isBehind = span.lowerBound > 0
    for index in span {
      isBehind = isBehind || log[index].holders > 0
      guard isBehind, log[index].isReleasable, log[index].audience.includes(track.ref) else {
        continue
      }
      released(log[index].number, cost: log.release(index, recycling: context.pool), by: track)
    }
  }

  final func count() {
    charge.set(log.heldBytes + tracks.count * Self.trackCost + queuedBytes)
    guard isCountedAsSender != (log.cost > 0) else { return }
    isCountedAsSender.toggle()
    account.senderCount += isCountedAsSender ? 1 : -1
  }

  /// Called when a recipient starts to owe an acknowledgement.
  final func expectProgress() {
    guard !exchange(&isTimingPatience, with: true) else { return }
    origins.patience.set(self, to: context.now + patienceInterval)
  }

  // MARK: What the sender, or its relay, is told

  func confirmed(through number: Int, cost: Int) {}
  func released(_ number: Int, cost: Int, by track: Track) {}
  func progressed(_ track: Track, isStuckChanged: Bool) {}
  /// The track is about to give up all that it is owed.
  func dropping(_ track: Track, because reason: DropReason) {}
  func updateAllowance() {}

  private var patienceInterval: Interval {
    (context.policy.service(session.id.service) ?? ServicePolicy()).patience
  }

  private func part(from recipient: Endpoint) {
    recipient.remove(self)
    origins.endpoints.forgetIfUnused(recipient)
  }

  /// `body` must not touch `tracks`.
  @inline(__always)
  private func forEachTrack(in audience: Audience, _ body: (inout Track) -> Void) {
    func visit(_ track: inout Track?) { if track != nil { body(&track!) } }
    switch audience {
    case .everyone:
      for ref in tracks.indices { visit(&tracks[ref]) }
    case .listed(let listed):
      for ref in listed where ref < tracks.count { visit(&tracks[ref]) }
    }
  }
}

/// What the origins of one relay share.
final class Origins {
  let endpoints: Endpoints
  /// When each is next to look for stuck recipients.
  var patience = Deadlines<Origin>()
  /// When each is to stop waiting for the rest of an unreliable batch.
  var slices = Deadlines<Origin>()
  private var count = 0

  init(endpoints: Endpoints) { self.endpoints = endpoints }

  func nextSerial() -> Int { exchange(&count, with: count + 1) }
}
