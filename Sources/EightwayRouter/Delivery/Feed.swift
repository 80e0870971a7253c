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
  /// How far a batch that is going in slices has got.
  private var sliced = (number: 0, offset: 0)
  /// Rises when its refs come to mean other peers.
  private(set) var version = 0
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
    version += 1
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
    version += 1
    closeMirror()
    relay.remove(self)
    origin.remove(self)
  }

  /// The channel has started over. The tracks are bound again as their members are claimed again.
  func drop() {
    version += 1
    if let number = number.take() { relay.retire(feed: number) }
    for ref in refs.reversed() { origin.tracks[Int(ref)]?.unbind(in: origin) }
  }

  /// The other relay has given up the mirror.
  func reopen() {
    closeMirror()
    wake()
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
    // It cannot look at the tracks here, since one of them may be the caller.
    let bytes = origin.log.cost(of: origin.log.index(after: cursor)..<origin.log.count)
    relay.wait(self, isSmall: bytes <= origin.context.flow.small)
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
    relay.offerUnreliable(
      batch, as: .init(feed: self, version: version, audience: audience, recipients: recipients))
  }

  /// Writes the batch, or the slice of it that starts at `offset`. Returns how many bytes that is.
  func write(_ batch: Batch, from offset: Int, number: Int, to audience: Audience) -> Int {
    let feed = self.number ?? openMirror()
    let count = remote.cut(batch.bytes.count - offset)
    remote.sendHeldClaim(of: origin.sender)
    guard count < batch.bytes.count else {
      remote.send(.send(feed: feed, number: number, audience: audience, batch: batch))
      return count
    }
    let piece = Piece(of: batch.bytes, at: offset, count: count)
    remote.send(
      .slice(feed: feed, number: number, audience: piece.isLast ? audience : .everyone, piece))
    return count
  }

  func takeTurn() {
    isWaiting = false
    // One that has lost its last track may still be in line.
    guard !refs.isEmpty, writeNext(), needsFlush || cursor < origin.log.last else { return }
    wake()
  }

  private func writeNext() -> Bool {
    let number = number ?? openMirror()
    let index = (origin.log.index(after: cursor)..<origin.log.count).first { index in
      tracks(in: origin.log[index].audience).contains { $0.isOwed(index, in: origin) }
    }
    isHeldBack = index.map { !origin.log.fits($0, in: allowance) } ?? false
    guard !isHeldBack else { return false }
    let entry = index.map { origin.log[$0] }
    guard let entry else {
      cursor = origin.log.last
      if exchange(&needsFlush, with: false) { remote.sendAtOnce(.flush(feed: number)) }
      return false
    }
    if sliced.number != entry.number { sliced = (entry.number, 0) }
    sliced.offset += write(
      entry.batch, from: sliced.offset, number: entry.number, to: entry.audience)
    cursor = sliced.offset < entry.batch.bytes.count ? entry.number - 1 : entry.number
    return true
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

  private func openMirror() -> Int {
    let number = relay.number(self)
    self.number = number
    remote.send(.open(feed: number, sender: origin.sender, attachment: origin.attachment))
    tracks(in: .everyone).forEach(restate)
    return number
  }

  private func closeMirror() {
    (cursor, sliced) = (0, (0, 0))
    guard let number = number.take() else { return }
    relay.retire(feed: number)
    remote.send(.close(feed: number))
  }
}
