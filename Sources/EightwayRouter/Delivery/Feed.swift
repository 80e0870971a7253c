import EightwayWire

/// Carries one sender's batches to another relay, once each however many recipients are there.
/// It ends there in a `MirrorOrigin`.
final class Feed: IdentityHashable {
  unowned let relay: RelayFeeds
  /// It holds this in turn, until this has lost its last track.
  private let origin: LocalOrigin
  /// Those of its tracks, ascending.
  private var refs: [UInt16] = []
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

  /// How much of the sender's window the other relay has room for.
  var allowance: Int { relay.allowance(of: origin.session.id.service) }

  private var remote: RemoteRelay { relay.remote }

  /// A recipient that comes over from another relay may be owed what has gone by, and then the
  /// feed starts again.
  func add(_ track: Track) {
    refs.insert(UInt16(track.ref), at: refs.firstIndex(ofSorted: { $0 >= track.ref }))
    if let held = track.span(in: origin).first, origin.log[held].number <= cursor { closeMirror() }
    restate(track)
    wake()
  }

  func restate(_ track: Track) {
    if let number { remote.send(track.frame(feed: number)) }
  }

  func remove(_ track: Track) {
    refs.remove(at: refs.firstIndex(ofSorted: { $0 >= track.ref }))
    if let number { remote.send(.untrack(feed: number, ref: track.ref)) }
    guard refs.isEmpty else { return }
    closeMirror()
    relay.remove(self)
    origin.remove(self)
  }

  /// The channel has started over. The tracks are bound again as their members are claimed again.
  func drop() {
    if let number = number.take() { relay.retire(feed: number) }
    for ref in refs.reversed() { origin.tracks[Int(ref)]?.unbind(in: origin) }
  }

  func progress(of life: Life, acked: Int, isStuck: Bool) {
    guard let ref = origin.ref(of: life), origin.tracks[ref]?.feed(in: origin) === self else {
      return
    }
    origin.acknowledge(acked, ref: ref)
    if isStuck { origin.tracks[ref]?.markStuck(in: origin) }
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
    let recipients = tracks(in: audience).count { $0.isAddressed(batch, audience, in: origin) }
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
    // One that has lost its last track may still be in line.
    if !refs.isEmpty, writeNext() { wake() }
  }

  private func writeNext() -> Bool {
    guard let number else {
      openMirror()
      return true
    }
    let index = (origin.log.index(after: cursor)..<origin.log.count).first { index in
      tracks(in: origin.log[index].audience).contains { $0.isOwed(index, in: origin) }
    }
    isHeldBack = index.map { !origin.log.fits($0, in: allowance) } ?? false
    guard !isHeldBack else { return false }
    let entry = index.map { origin.log[$0] }
    cursor = entry?.number ?? origin.log.last
    if let entry {
      remote.sendHeldClaim(of: origin.sender)
      remote.send(.send(feed: number, number: cursor, audience: entry.audience, batch: entry.batch))
    } else if exchange(&needsFlush, with: false) {
      remote.send(.flush(feed: number))
    }
    return entry != nil
  }

  /// Its own, or of those only the ones that are listed, if that is quicker.
  private func tracks(in audience: Audience) -> some Sequence<Track> {
    var candidates = refs
    if case .listed(let listed) = audience, listed.count < refs.count {
      candidates = listed.filter {
        $0 < origin.tracks.count && origin.tracks[$0]?.feed(in: origin) === self
      }
      .map(UInt16.init)
    }
    return candidates.lazy.compactMap { [origin] in origin.tracks[Int($0)] }
  }

  private func openMirror() {
    let number = relay.number(self)
    self.number = number
    remote.send(.open(feed: number, sender: origin.sender, attachment: origin.attachment))
    tracks(in: .everyone).forEach(restate)
  }

  private func closeMirror() {
    cursor = 0
    guard let number = number.take() else { return }
    relay.retire(feed: number)
    remote.send(.close(feed: number))
  }
}
