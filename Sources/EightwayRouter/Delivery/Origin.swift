import EightwayWire

/// The relay's duty to one sender: to get each batch to the peers that it tracks, and to tell it
/// what is confirmed and who is stuck. Only the sender changes whom it tracks.
final class Origin {
  /// What a track counts against the relay's memory limit.
  private static let trackCost = 256

  unowned let sender: Member
  let context: Context
  var log = ReplayLog()
  private var tracks: [Track?] = []
  private var refs: [Life: Int] = [:]
  private var countedBytes = 0
  private lazy var patienceTimer = Timer { [unowned self] in reportStuck() }

  init(sender: Member, context: Context) {
    self.sender = sender
    self.context = context
  }

  func track(of life: Life) -> Track? { refs[life].flatMap { tracks[$0] } }

  /// `recipient` is nil for a life that this relay does not know, which may yet come.
  func track(
    _ life: Life, as ref: Int, floor: Int, isFirst: Bool, recipient: Member?
  ) throws(Failure) {
    guard floor >= log.last else { throw .violation("a floor is below the latest batch") }
    if ref >= tracks.count { tracks += repeatElement(nil, count: ref + 1 - tracks.count) }
    if let track = tracks[ref], track.life == life {
      track.giveUp(floor: floor, isFirst: isFirst)
    } else {
      guard tracks[ref] == nil, refs[life] == nil else {
        throw .violation("a peer or a ref is tracked twice")
      }
      tracks[ref] = Track(life, ref: ref, floor: floor, isFirst: isFirst, origin: self)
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

  /// `recipient` has just been given a slot. One that the sender may not reach stays unknown, so
  /// that tracking it reveals nothing.
  func found(_ recipient: Member) {
    let reach = sender.reach(to: recipient)
    guard reach != .nothing, let track = track(of: recipient.life) else { return }
    track.bind(to: recipient.slot, reach: reach)
    settle()
  }

  func send(_ batch: Batch, number: Int, to audience: Audience) throws(Failure) {
    guard number > 0 else {
      return forEachTrack(in: audience) { $0.offerUnreliable(batch) }
    }
    try log.append(
      ReplayLog.Entry(batch: batch, audience: audience), number: number, window: context.flow.window
    )
    forEachTrack(in: audience) { $0.offer(batch, number: number) }
    settle()
  }

  func flush() {
    forEachTrack(in: .everyone) { $0.hurry() }
  }

  /// Confirms what can be confirmed, after anything that may have released a hold.
  func settle() {
    if let number = log.confirm() { sender.slot?.send { .confirm(slot: $0, number: number) } }
    count(log.cost + refs.count * Self.trackCost + tracks.count * 8)
  }

  /// Called when a recipient starts to owe an acknowledgement.
  func expectProgress() {
    guard !patienceTimer.isSet else { return }
    context.timers.set(patienceTimer, to: context.now + sender.peer.policy.patience)
  }

  /// Counts what will now never be acknowledged.
  func dropAll() {
    forEachTrack(in: .everyone) { context.drop($0.owedMessages, because: .senderLeft) }
  }

  func close() {
    forEachTrack(in: .everyone) { $0.unbind() }
    context.timers.cancel(patienceTimer)
    count(0)
  }

  private func count(_ bytes: Int) {
    context.heldBytes += bytes - countedBytes
    countedBytes = bytes
  }

  private func reportStuck() {
    var next = Instant.never
    forEachTrack(in: .everyone) { track in
      guard let due = track.waitingSince.map({ $0 + sender.peer.policy.patience }) else { return }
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
