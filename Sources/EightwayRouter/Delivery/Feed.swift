import EightwayWire

/// Carries one sender's batches to another relay, once each however many recipients are there.
///
/// That relay keeps a *mirror*: an `Origin` like the sender's own, with only its members' tracks.
/// It replays to them and judges whether they are stuck, and reports their acknowledgements back.
final class Feed {
  unowned let remote: RemoteRelay
  private unowned let origin: Origin
  private var tracks: [Track] = []
  /// Nil while the mirror is yet to be opened.
  private var number: Int?
  /// The newest batch that has been considered.
  private var cursor = 0
  private var needsFlush = false
  private var isWaiting = false
  /// Whether the next batch is past the other relay's allowance.
  private var isHeldBack = false

  init(from origin: Origin, to remote: RemoteRelay) {
    self.origin = origin
    self.remote = remote
    remote.add(self)
  }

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
    remote.remove(self)
    origin.remove(self)
  }

  /// The channel has started over. The tracks are bound again as their members are claimed again.
  func drop() {
    if let number = number.take() { remote.retire(feed: number) }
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
    remote.wait(self)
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
    remote.catchUp(on: origin.sender)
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
    isHeldBack = entry.map { !origin.log.fits($0, in: remote.allowance) } ?? false
    guard !isHeldBack else { return false }
    cursor = entry?.number ?? origin.log.last
    if let entry {
      remote.catchUp(on: origin.sender)
      remote.send(.send(feed: number, number: cursor, audience: entry.audience, batch: entry.batch))
    } else if exchange(&needsFlush, with: false) {
      remote.send(.flush(feed: number))
    }
    return entry != nil
  }

  private func openMirror() {
    let number = remote.number(self)
    self.number = number
    let sender = origin.sender
    remote.send(.open(feed: number, sender: sender.life, attachment: sender.attachment))
    tracks.forEach(restate)
  }

  private func closeMirror() {
    cursor = 0
    guard let number = number.take() else { return }
    remote.retire(feed: number)
    remote.send(.close(feed: number))
  }
}
