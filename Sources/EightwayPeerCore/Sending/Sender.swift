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
  /// The batches that it has from the last connection.
  private var held: ClosedRange<Int>?
  /// False until the first send, so that a listener costs the relay no tracking.
  private var isTracking = false
  /// The newest batch that a flush waits for, and the newest for which the relay was told so.
  private var flushWanted = 0
  private var flushWritten = 0
  private let unreliable: UnreliableSender
  private var wasLastReliable = false
  /// The recipients with signals that wait to be sent again.
  private(set) var resuming: [RosterEntry] = []
  /// Told of a contact that will miss some signals.
  var onGiveUp: (RosterEntry) -> Void = { _ in }

  /// Reliable messages given up, and unreliable ones not sent; each counts once for a recipient.
  private(set) var undelivered = 0
  private(set) var shed = 0
  private var sent = 0
  /// Why a box did not keep some message, or did not pass it on, until a flush has thrown that.
  var boxFailure: Failure?
  private var lastRefused = 0

  init(slot: Int, uplink: Uplink, receiver: Receiver) {
    self.slot = slot
    self.uplink = uplink
    self.receiver = receiver
    window = SendWindow(flow: uplink.flow)
    unreliable = UnreliableSender(slot: slot, uplink: uplink)
    unreliable.onShed = { [unowned self] in countShed($0, $1) }
  }

  // MARK: Messages

  /// Returns false if the window is full. It has a `note` if a box may keep it.
  func send(_ message: UnsafeRawBufferPointer, topic: Topic, to audience: Audience, note: Note?)
    -> Bool
  {
    startTracking()
    uplink.wantsTurn = true
    guard window.hasRoom(for: message.count) else { return false }
    func said(to audience: Audience) -> Note? {
      audience == .everyone && note?.kind == .messages ? nil : note
    }
    let isTaken =
      if message.count > uplink.flow.batch, let (able, others) = split(audience, topic) {
        window.append(
          inPieces: message, topic: topic, audience: able, others: others, note: said(to: able))
      } else {
        window.append(
          message, topic: topic, kind: .messages, audience: audience, note: said(to: audience))
      }
    if isTaken, note?.kind != .removal, note?.kind != .receipt { sent += 1 }
    return isTaken
  }

  /// Likewise. One to a life that has left still takes a number, so that it sees a gap if it returns.
  func send(signal: [UInt8], to member: RosterEntry?) -> Bool {
    if let member, member.isRecipient, member.signalsOut.isPending {
      member.signalsOut.hold(signal)
      return true
    }
    guard append(signal: signal, for: member) else { return false }
    member?.signalsOut.count()
    return true
  }

  /// Puts held signals in the window, for those that are moving again. Returns whether it put any.
  func resumeSignals() -> Bool {
    var isAny = false
    for member in resuming where member.stuckSince == nil {
      // Its refusal may be among those that were dropped.
      if member.trust == .refused, member.signalsOut.heldCount == 0 {
        member.signalsOut.hold(Signal.refuse.bytes)
      }
      while let signal = member.signalsOut.next, append(signal: signal, for: member) {
        member.signalsOut.advance()
        isAny = true
      }
    }
    resuming.removeAll { !$0.signalsOut.isPending }
    return isAny
  }

  func sendUnreliably(_ message: UnsafeRawBufferPointer, topic: Topic, to audience: Audience) {
    startTracking()
    var batch = Batch(topic: topic)
    batch.append(message)
    uplink.datagrams.isWanted = true
    uplink.wantsTurn = true
    guard isLive else { return countShed(topic, audience) }
    unreliable.send(batch, to: audience, isAlone: !window.hasUnwritten)
  }

  /// Returns the number that must be confirmed for everything so far to have arrived.
  func flush() -> Int {
    flushWanted = window.seal()
    return flushWanted
  }

  /// Batches go out only as the connection drains, so acknowledgements never queue behind a window.
  /// Reliable and unreliable ones take turns.
  func writeNext() -> Bool {
    guard isLive else { return false }
    if !wasLastReliable, uplink.hasRoom, writeReliable() {
      wasLastReliable = true
    } else if unreliable.writeNext(isAlone: !window.hasUnwritten) {
      wasLastReliable = false
    } else {
      return wasLastReliable && uplink.hasRoom && writeReliable()
    }
    return true
  }

  /// For a life that is leaving, and so cannot wait for echoes.
  func writeRest() {
    uplink.withoutPacing { while writeNext() {} }
  }

  private func writeReliable() -> Bool {
    if let (number, entry) = window.nextToWrite() {
      if let note = entry.note { write(note, of: entry.batch, number: number) }
      // The relay may not know of a release, so a placeholder is always written out.
      uplink.send(
        held?.contains(number) == true && entry.audience != .listed([])
          ? .reuse(slot: slot, number: number)
          : .send(slot: slot, number: number, audience: entry.audience, batch: entry.batch))
      return true
    }
    guard !window.hasUnwritten, flushWanted > max(flushWritten, window.confirmed) else {
      return false
    }
    flushWritten = flushWanted
    uplink.send(.flush(slot: slot))
    return true
  }

  private func write(_ note: Note, of batch: Batch, number: Int) {
    if uplink.relayFeatures.contains(.keeping) {
      uplink.send(.store(.note(slot: slot, note)))
    } else if note.kind.isKeyed, batch.count > 0, number > lastRefused {
      lastRefused = number
      notKept(batch.count, .relayCannotKeep)
    }
  }

  func notKept(_ count: Int, _ failure: Failure) {
    boxFailure = failure
    receiver.report(.notKept(count: count, failure))
  }

  func forbidden(_ count: Int, _ failure: Failure) {
    boxFailure = failure
    receiver.report(.forbidden(count: count, failure))
  }

  func keep(to rates: Rates) {
    (uplink.rates, window.mostMessages) = (
      rates, rates.messages > 0 ? max(1, rates.messages / 5) : .max
    )
  }

  func confirm(_ number: Int) throws(Failure) { try window.confirm(number) }

  func release(_ number: Int) throws(Failure) {
    guard let ref = try window.release(number),
      let member = recipients.first(where: { $0.ref == ref })
    else { return }
    member.acked = max(member.acked, number)
  }

  func allow(_ bytes: Int) { window.allowance = bytes }

  // MARK: Recipients

  /// A change of reach is a fresh start, so that nothing falls between the old and the new rules.
  func setReach(_ reach: Reach, of member: RosterEntry) {
    guard reach != member.reach else { return }
    if member.isRecipient {
      reportUnconfirmed(of: member)
      takeBackSignals(from: member)
      if reach == .nothing { member.signalsOut.lose() }
      setStuck(false, member)
      resuming.removeAll { $0 === member }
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
    takeBackSignals(from: member)
    setFloor(of: member)
    if !member.resumes { onGiveUp(member) }
  }

  /// Ends its streams and files, which can no longer go on.
  func dropSignals(for member: RosterEntry) {
    // The receiver ends its side when it finds them missing, so what ending adds is lost too.
    onGiveUp(member)
    member.signalsOut.lose()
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

  /// Everything is stated again, whether or not it is the same relay.
  func resume(held: ClosedRange<Int>?) {
    (isLive, self.held) = (true, held)
    window.rewind()
    flushWritten = 0
    if isTracking { recipients.forEach(track) }
  }

  func suspend() {
    isLive = false
    window.allowance = .max
    unreliable.suspend()
    for member in stuck { member.stuckSince = nil }
    stuck = []
  }

  private func countShed(_ topic: Topic, _ audience: Audience) {
    shed += recipients.count { $0.isAddressed(topic, audience) }
  }

  /// Those who take pieces, and the others if there are any. Nil if nobody takes pieces, unless it is only
  /// for a box to keep.
  private func split(_ audience: Audience, _ topic: Topic) -> (Audience, Audience?)? {
    let addressed = recipients.filter { $0.isAddressed(topic, audience) }
    let able = addressed.filter(\.resumes).compactMap(\.ref)
    guard !able.isEmpty || addressed.isEmpty && audience == .everyone else { return nil }
    guard able.count < addressed.count else { return (audience, nil) }
    return (
      .listed(able.sorted()), .listed(addressed.filter { !$0.resumes }.compactMap(\.ref).sorted())
    )
  }

  private func append(signal: [UInt8], for member: RosterEntry?) -> Bool {
    startTracking()
    uplink.wantsTurn = true
    let audience = Audience.listed(member?.ref.map { [$0] } ?? [])
    return signal.withUnsafeBytes {
      window.append($0, topic: .none, kind: .signals, audience: audience)
    }
  }

  private func takeBackSignals(from member: RosterEntry) {
    guard member.resumes else { return }
    var signals: [[UInt8]] = []
    for number in owed(to: member, through: window.latest)
    where window[number].batch.kind == .signals {
      window[number].batch.forEachMessage { signals.append(Array($0)) }
    }
    member.signalsOut.takeBack(
      signals.filter { if case .resume = Signal($0[...]) { false } else { true } })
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
    guard uplink.resumes else { return }
    member.signalsOut.floorChanged()
    if member.signalsOut.isPending, !resuming.contains(where: { $0 === member }) {
      resuming.append(member)
    }
  }

  private func track(_ member: RosterEntry) {
    guard isLive, isTracking, let ref = member.ref else { return }
    unreliable.tracked()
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
      $0 + (window[$1].batch.kind == .signals ? 0 : window[$1].batch.count)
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
