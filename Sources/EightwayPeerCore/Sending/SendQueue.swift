import EightwayWire

/// The app's sends and flushes: those that must wait do so here, and this decides when waiting
/// for a stuck recipient has gone on long enough.
final class SendQueue {
  private struct Send {
    /// Nil for a signal.
    let ticket: Ticket?
    let message: [UInt8]
    let topic: Topic
    let scope: Scope
    var note: Note?
    var isProvoked = false
  }

  private static let provokedLimit = 65_536

  private let uplink: Uplink
  private let sender: Sender
  private let rosterSync: RosterSync
  private var sends = Queue<Send>()
  private var flushes: [(ticket: Ticket, last: Int)] = []
  private var provokedCount = 0
  /// How much of `sender.undelivered` a flush has already thrown for.
  private var reported = 0

  init(uplink: Uplink, sender: Sender, rosterSync: RosterSync) {
    self.uplink = uplink
    self.sender = sender
    self.rosterSync = rosterSync
  }

  /// Returns a ticket if the message must wait for room in the window.
  func send(
    _ message: UnsafeRawBufferPointer, topic: Topic, to scope: Scope, isReliable: Bool,
    note: Note? = nil
  ) throws(Failure) -> Ticket? {
    guard message.count <= Limits.messageBytes else {
      throw .tooLarge("the message", bytes: message.count, limit: Limits.messageBytes)
    }
    let audience = try audience(for: scope, topic: topic)
    guard isReliable else {
      sender.sendUnreliably(message, topic: topic, to: audience)
      return nil
    }
    var note = note
    if note == nil, case .session = scope, !rosterSync.sessionID.name.isReserved {
      note = .messages
    }
    if sends.isEmpty, sender.send(message, topic: topic, to: audience, note: note) { return nil }
    let ticket = uplink.newTicket()
    sends.append(
      Send(ticket: ticket, message: [UInt8](message), topic: topic, scope: scope, note: note))
    return ticket
  }

  /// Signals keep their order, wait like messages, and are never dropped.
  func signal(_ signal: Signal, to life: Life, isProvoked: Bool = false) {
    let send = Send(
      ticket: nil, message: signal.bytes, topic: .none, scope: .lives([life]),
      isProvoked: isProvoked)
    if isProvoked { provokedCount += 1 }
    if !sends.isEmpty || !moveToWindow(send) { sends.append(send) }
  }

  /// A signal is *provoked* if it answers a peer's mistake, so the app has no say in how many wait.
  var hasRoomForProvoked: Bool { provokedCount < Self.provokedLimit }

  var isBackedUp: Bool { !sends.isEmpty }

  /// Streams and files leave a quarter of the window for messages.
  var bulkLimit: Int { uplink.flow.window / 4 * 3 }
  var hasRoomForBulk: Bool { sends.isEmpty && sender.window.cost < bulkLimit }

  func flush() -> Ticket {
    let ticket = uplink.newTicket()
    flushes.append((ticket, sender.flush()))
    return ticket
  }

  /// Returns whether it was still waiting.
  func cancel(_ ticket: Ticket) -> Bool {
    let before = sends.count + flushes.count
    sends.removeAll { $0.ticket == ticket }
    flushes.removeAll { $0.ticket == ticket }
    return sends.count + flushes.count < before
  }

  func failAll(_ failure: Failure) {
    while let send = sends.dequeue() { complete(send, failure) }
    failFlushes(failure)
  }

  /// `isBulkWaiting` is for a peer that is not stuck.
  func advance(isBulkWaiting: () -> Bool) {
    resumeSignals()
    while let send = sends.first, moveToWindow(send) { sends.dequeue() }
    if !sender.stuck.isEmpty { unblockWindow(isBulkWaiting: isBulkWaiting()) }
    if !flushes.isEmpty { advanceFlushes() }
  }

  /// A flush does not wait for ever: not on a relay, and not on a peer that stays stuck.
  var deadline: Instant {
    guard let last = flushes.last?.last else { return .never }
    let since =
      uplink.offlineSince
      ?? holders(through: last).compactMap(\.stuckSince).min()
    return since.map { $0 + uplink.terms.grace } ?? .never
  }

  /// The stuck recipients that a flush waits for.
  private func holders(through last: Int) -> [RosterEntry] {
    sender.stuck.filter { $0.signalsOut.heldCount > 0 || sender.isOwed($0, through: last) }
  }

  private func resumeSignals() {
    guard !sender.resuming.isEmpty else { return }
    for member in sender.resuming where member.signalsOut.heldCount > Self.provokedLimit {
      sender.dropSignals(for: member)
    }
    // A flush covers the signals that came before it, wherever in the window they end up.
    if sender.resumeSignals(), !flushes.isEmpty {
      flushes = flushes.map { ($0.ticket, sender.flush()) }
    }
  }

  private func moveToWindow(_ send: Send) -> Bool {
    do {
      if send.ticket == nil, case .lives(let lives) = send.scope {
        let member = rosterSync.roster.remembered(lives[0])
        guard sender.send(signal: send.message, to: member) else { return false }
      } else {
        let audience = try audience(for: send.scope, topic: send.topic)
        let isTaken = send.message.withUnsafeBytes {
          sender.send($0, topic: send.topic, to: audience, note: send.note)
        }
        guard isTaken else { return false }
      }
      complete(send, nil)
    } catch {
      complete(send, error)
    }
    return true
  }

  private func complete(_ send: Send, _ failure: Failure?) {
    if send.isProvoked { provokedCount -= 1 }
    if let ticket = send.ticket { uplink.complete(ticket, failure) }
  }

  /// A stuck recipient may hold up messages to itself, but not those to anyone else.
  private func unblockWindow(isBulkWaiting: Bool) {
    let holders = sender.stuck.filter { sender.isOwed($0, through: sender.window.confirmed + 1) }
    guard !holders.isEmpty else { return }
    // What is only for the box waits for nobody.
    let isSendWaiting = sends.contains { send in
      send.note?.kind == .removal || send.note?.kind == .receipt
        || (try? audience(for: send.scope, topic: send.topic)).map {
          isForAnyoneUnstuck(send.topic, $0)
        }
          == true
    }
    let isBatchWaiting = sender.window.heldBack.contains {
      isForAnyoneUnstuck($0.batch.topic, $0.audience)
    }
    let isSignalWaiting = sender.resuming.contains { $0.stuckSince == nil }
    if isSendWaiting || isBatchWaiting || isBulkWaiting || isSignalWaiting {
      holders.forEach(sender.giveUp)
    }
  }

  private func isForAnyoneUnstuck(_ topic: Topic, _ audience: Audience) -> Bool {
    sender.recipients.contains { $0.stuckSince == nil && $0.isAddressed(topic, audience) }
  }

  private func advanceFlushes() {
    let grace = uplink.terms.grace
    if let last = flushes.last?.last, uplink.isOnline, uplink.now >= deadline {
      for member in holders(through: last) {
        guard let since = member.stuckSince, uplink.now >= since + grace else { continue }
        if sender.isOwed(member, through: last) { sender.giveUp(on: member) }
        if member.signalsOut.heldCount > 0 { sender.dropSignals(for: member) }
      }
    }
    while let flush = flushes.first, flush.last <= sender.window.confirmed,
      sender.resuming.allSatisfy({ $0.signalsOut.heldCount == 0 })
    {
      let missed = sender.undelivered - reported
      let failure = Failure(.undelivered, "\(missed) deliveries could not be confirmed")
      uplink.complete(
        flushes.removeFirst().ticket, sender.boxFailure ?? (missed > 0 ? failure : nil))
      guard flushes.isEmpty else { continue }
      if sender.boxFailure.take() == nil { reported = sender.undelivered }
    }
    if !uplink.isOnline, uplink.now >= deadline {
      failFlushes(Failure(.unreachable, "no relay could be reached for \(grace)"))
    }
  }

  private func failFlushes(_ failure: Failure) {
    for flush in flushes { uplink.complete(flush.ticket, failure) }
    flushes = []
  }

  private func audience(for scope: Scope, topic: Topic) throws(Failure) -> Audience {
    switch scope {
    case .session where rosterSync.untrusted.isEmpty:
      return .everyone
    case .session:
      return .listed(rosterSync.roster.members.filter { $0.trust == .trusted }.compactMap(\.ref))
    case .lives(let lives):
      return .listed(Set(lives.compactMap { rosterSync.roster[$0]?.ref }).sorted())
    case .mesh:
      let mates =
        rosterSync.mesh.map { rosterSync.roster.members(in: $0, of: rosterSync.sessionID) } ?? []
      return .listed(mates.filter { $0.trust == .trusted }.compactMap(\.ref).sorted())
    case .peers(let ids):
      var refs: Set<Int> = []
      for id in ids { if let ref = try recipient(id, topic: topic).ref { refs.insert(ref) } }
      guard !refs.isEmpty else { throw Failure(.invalid, "the list of recipients is empty") }
      return .listed(refs.sorted())
    }
  }

  /// One life of that peer, so that it gets one copy: the one in this session, if it has one.
  func recipient(_ id: NodeID, topic: Topic) throws(Failure) -> RosterEntry {
    let lives = rosterSync.roster.members(with: id).filter { $0.trust == .trusted }
    let reached = lives.filter { $0.reach.allows(topic) }
    if let member = reached.first(where: { $0.snapshot.record.session == rosterSync.sessionID })
      ?? reached.first
    {
      return member
    }
    throw Failure(
      .unknownPeer,
      lives.isEmpty
        ? "\(id) is not in the roster of \(rosterSync.sessionID)"
        : "no bridge carries the topic \(topic.text.quoted) to \(id)")
  }
}
