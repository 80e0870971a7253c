import EightwayWire

/// Carries one sender's batches to another relay, once each however many recipients are there.
/// It ends there in a `MirrorOrigin`.
final class Feed {
  unowned let relay: RelayFeeds
  private unowned let origin: LocalOrigin
  private var tracks: [Track] = []
  /// Nil while the mirror is yet to be opened.
  private var number: Int?
  /// The newest batch that has been considered.
  private var cursor = 0
  private var needsFlush = false
  private var isWaiting = false
  /// Whether the next batch is past the other relay's allowance.
  private var isHeldBack = false

  init(from origin: LocalOrigin, to relay: RelayFeeds) {
    self.origin = origin
    self.relay = relay
    relay.add(self)
  }

  private var remote: RemoteRelay { relay.remote }

  /// A recipient that comes over from another relay may be owed what has gone by, and then the
  /// feed starts again.
  func add(_ track: Track) {
    tracks.append(track)
    if let held = track.held, held <= cursor { closeMirror() }
    restate(track)
    wake()
  }

  func restate(_ track: Track) {
    if let number { remote.send(track.frame(feed: number)) }
  }

  func remove(_ track: Track) {
    tracks.removeAll { $0 === track }
    if let number { remote.send(.untrack(feed: number, ref: track.ref)) }
    guard tracks.isEmpty else { return }
    closeMirror()
    relay.remove(self)
    origin.remove(self)
  }

  /// The channel has started over. The tracks are bound again as their members are claimed again.
  func drop() {
    if let number = number.take() { relay.retire(feed: number) }
    for track in exchange(&tracks, with: []) { track.unbind() }
  }

  func progress(of life: Life, acked: Int, isStuck: Bool) {
    guard let track = origin.track(of: life), track.feed === self else { return }
    track.acknowledge(acked)
    if isStuck { track.markStuck() }
  }

  func wake() {
    guard !isWaiting else { return }
    isWaiting = true
    relay.wait(self)
  }

  func allowanceChanged() {
    wake()
    origin.settle()
  }

  /// Some batches have been confirmed, which may let one that was held back go.
  func confirmed() {
    if exchange(&isHeldBack, with: false) { wake() }
  }

  func flush() {
    needsFlush = true
    wake()
  }

  func offerUnreliable(_ batch: Batch, to audience: Audience) {
    let recipients = tracks.count { $0.isAddressed(batch, audience) }
    guard recipients > 0 else { return }
    while remote.hasRoom, writeNext() {}
    guard remote.hasRoom, let number else {
      return origin.context.drop(batch.count * recipients, because: .shed)
    }
    remote.sendHeldClaim(of: origin.sender)
    remote.send(.send(feed: number, number: 0, audience: audience, batch: batch))
  }

  func takeTurn() {
    isWaiting = false
    if writeNext() { wake() }
  }

  private func writeNext() -> Bool {
    guard let number else {
      openMirror()
      return true
    }
    let entry = origin.log.first(after: cursor) { entry in tracks.contains { $0.isOwed(entry) } }
    isHeldBack = entry.map { !origin.log.fits($0, in: relay.allowance) } ?? false
    guard !isHeldBack else { return false }
    cursor = entry?.number ?? origin.log.last
    if let entry {
      remote.sendHeldClaim(of: origin.sender)
      remote.send(.send(feed: number, number: cursor, audience: entry.audience, batch: entry.batch))
    } else if exchange(&needsFlush, with: false) {
      remote.send(.flush(feed: number))
    }
    return entry != nil
  }

  private func openMirror() {
    let number = relay.number(self)
    self.number = number
    remote.send(.open(feed: number, sender: origin.sender, attachment: origin.attachment))
    tracks.forEach(restate)
  }

  private func closeMirror() {
    cursor = 0
    guard let number = number.take() else { return }
    relay.retire(feed: number)
    remote.send(.close(feed: number))
  }
}
