import EightwayWire

/// The sending half of a life: its window, and the floor of each recipient.
final class Sender {
  private let slot: Int
  private let uplink: Uplink
  private let receiver: Receiver
  private(set) var window: SendWindow
  /// The contacts that this life can reach, in the order that they came.
  private(set) var recipients: [RosterEntry] = []
  private(set) var stuck: [RosterEntry] = []
  /// Whether the present relay has seated this life.
  private var isLive = false
  /// False until the first send, so that a listener costs the relay no tracking.
  private var isTracking = false
  /// The newest batch that a flush waits for, and the newest for which the relay was told so.
  private var flushWanted = 0
  private var flushWritten = 0
  /// Since the last join. A datagram gives the count, so that the relay knows whom its refs mean.
  private var tracksSent = 0
  private var datagramsFrom = Instant.zero
  /// Told of a contact that will miss something.
  var onGiveUp: (RosterEntry) -> Void = { _ in }

  /// Reliable messages given up, and unreliable ones not sent; each counts once for a recipient.
  private(set) var undelivered = 0
  private(set) var shed = 0
  private var sent = 0

  init(slot: Int, uplink: Uplink, receiver: Receiver) {
    self.slot = slot
    self.uplink = uplink
    self.receiver = receiver
    window = SendWindow(flow: uplink.flow)
  }

  // MARK: Messages

  /// Returns false if the window is full.
  func send(
    _ message: UnsafeRawBufferPointer, topic: Topic, kind: Batch.Kind, to audience: Audience
  ) -> Bool {
    startTracking()
    uplink.wantsTurn = true
    guard window.append(message, topic: topic, kind: kind, audience: audience) else { return false }
    if kind == .messages { sent += 1 }
    return true
  }

  func sendUnreliably(_ message: UnsafeRawBufferPointer, topic: Topic, to audience: Audience) {
    startTracking()
    var batch = Batch(topic: topic)
    batch.append(message)
    uplink.datagrams.isWanted = true
    uplink.wantsTurn = true
    let datagram = PeerFrame.send(slot: slot, number: tracksSent, audience: audience, batch: batch)
    let size = batch.bytes.count + 3 * audience.listedCount
    if isLive, uplink.now >= datagramsFrom, uplink.datagrams.send(datagram, size: size) { return }
    guard isLive, uplink.hasRoom else {
      shed += recipients.count { $0.isAddressed(topic, audience) }
      return
    }
    uplink.send(.send(slot: slot, number: 0, audience: audience, batch: batch))
  }

  /// Returns the number that must be confirmed for everything so far to have arrived.
  func flush() -> Int {
    flushWanted = window.seal()
    return flushWanted
  }

  /// Batches go out only as the connection drains, so acknowledgements never queue behind a window.
  func writeNext() -> Bool {
    guard isLive, uplink.hasRoom else { return false }
    if let (number, entry) = window.nextToWrite() {
      uplink.send(.send(slot: slot, number: number, audience: entry.audience, batch: entry.batch))
      return true
    }
    guard !window.hasUnwritten, flushWanted > max(flushWritten, window.confirmed) else {
      return false
    }
    flushWritten = flushWanted
    uplink.send(.flush(slot: slot))
    return true
  }

  func confirm(_ number: Int) throws(Failure) { try window.confirm(number) }

  func allow(_ bytes: Int) { window.allowance = bytes }

  // MARK: Recipients

  /// A change of reach is a fresh start, so that nothing falls between the old and the new rules.
  func setReach(_ reach: Reach, of member: RosterEntry) {
    guard reach != member.reach else { return }
    if member.isRecipient {
      reportUnconfirmed(of: member)
      setStuck(false, member)
      recipients.removeAll { $0 === member }
      if isLive, isTracking, let ref = member.ref { uplink.send(.untrack(slot: slot, ref: ref)) }
    }
    member.reach = reach
    guard member.isRecipient else { return }
    recipients.append(member)
    if member.floors == 0 { member.sentBefore = sent }
    setFloor(of: member)
  }

  func setStuck(_ isStuck: Bool, _ member: RosterEntry) {
    if member.stuckSince.take() != nil { stuck.removeAll { $0 === member } }
    guard isStuck, member.isRecipient else { return }
    member.stuckSince = uplink.now
    stuck.append(member)
  }

  /// Whether `member` may be what keeps some batch up to `last` from being confirmed.
  func isOwed(_ member: RosterEntry, through last: Int) -> Bool {
    owed(to: member, through: min(last, window.latest)).first != nil
  }

  func giveUp(on member: RosterEntry) {
    reportUnconfirmed(of: member)
    setFloor(of: member)
    onGiveUp(member)
  }

  /// It has acknowledged everything, and thrown it all away.
  func refused(by member: RosterEntry) {
    guard member.trust == .trusted, sent > member.sentBefore else { return }
    undelivered += sent - member.sentBefore
    receiver.report(.undelivered(to: member.snapshot, count: sent - member.sentBefore))
  }

  /// For a life that ends with batches unconfirmed.
  func abandon() {
    isLive = false
    for member in recipients { reportUnconfirmed(of: member) }
  }

  // MARK: Connections

  /// The relay knows nothing of what this life sent before, whether or not it is the same relay.
  func resume() {
    isLive = true
    window.rewind()
    (flushWritten, tracksSent) = (0, 0)
    if isTracking { recipients.forEach(track) }
  }

  func suspend() {
    isLive = false
    window.allowance = .max
    for member in stuck { member.stuckSince = nil }
    stuck = []
  }

  private func startTracking() {
    guard !isTracking else { return }
    isTracking = true
    recipients.forEach(track)
  }

  private func setFloor(of member: RosterEntry) {
    member.floor = window.seal()
    member.floors += 1
    track(member)
  }

  private func track(_ member: RosterEntry) {
    guard isLive, isTracking, let ref = member.ref else { return }
    (tracksSent, datagramsFrom) = (tracksSent + 1, uplink.now + Limits.datagramDelay)
    uplink.send(
      .track(
        slot: slot, ref: ref, life: member.life, floor: member.floor, isFirst: member.floors == 1
      ))
  }

  private func owed(to member: RosterEntry, through last: Int) -> some Collection<Int> {
    let settled = min(last, max(window.confirmed, member.floor, member.acked))
    return (settled + 1..<last + 1).lazy.filter { [self] number in
      let entry = window[number]
      return member.isAddressed(entry.batch.topic, entry.audience)
    }
  }

  private func reportUnconfirmed(of member: RosterEntry) {
    // The app has been told that it left.
    guard member.trust != .refused else { return }
    let count = owed(to: member, through: window.latest).reduce(0) {
      $0 + (window[$1].batch.kind == .messages ? window[$1].batch.count : 0)
    }
    guard count > 0 else { return }
    undelivered += count
    receiver.report(.undelivered(to: member.snapshot, count: count))
  }
}

extension RosterEntry {
  func isAddressed(_ topic: Topic, _ audience: Audience) -> Bool {
    reach.allows(topic) && ref.map(audience.includes) == true
  }
}
