import EightwayWire

/// All of a client's logic for one service, with no socket, clock or random source of its own.
///
/// Give it what happens, call `endTurn` after each round of events, and again at `nextDeadline`.
/// A request that has to wait returns a ticket, which later shows up in `takeCompletions`.
package final class PeerCore {
  /// A connection has ended. Unless `mayRetry`, that relay would only end the next one too.
  package struct Loss: Sendable {
    package let failure: Failure
    package let mayRetry: Bool
    /// Other relays that it named, as `HOST:PORT`.
    package let elsewhere: [String]
  }

  private let name: DisplayName
  private let run: UInt64
  private let features: Features?
  private let uplink: Uplink
  package private(set) var info = VersionedInfo.unknown
  package private(set) var sessions: [SessionCore] = []
  /// The relays that the present one is linked to, directly or not.
  package private(set) var linkedRelays: [NodeID] = []
  /// Those of the present relay. They are known by the time that a session is seated.
  package var relayFeatures: Features { uplink.relayFeatures }
  private var reader = FrameReader()
  private var lastHeard = Instant.zero
  private var attachments = 0
  private var lastSlot = 0
  private var lastWriter = 0
  private var loss: Loss?
  private var elsewhere: [String] = []

  /// `run` is random, and tells this client from any other with the same identity. Only the
  /// simulation changes `features`, to stand in for other clients.
  package init(
    name: DisplayName, run: UInt64, features: Features? = .client, flow: FlowLimits = FlowLimits()
  ) {
    self.features = features
    self.name = name
    self.run = run
    uplink = Uplink(flow: flow, resumes: features?.contains(.resume) == true)
  }

  // MARK: From the app

  package func setInfo(_ pairs: PeerInfo) {
    info = VersionedInfo(source: .stated, version: info.version + 1, info: pairs)
    uplink.send(.info(info))
  }

  /// `life` is random.
  package func join(_ path: JoinPath, life: UInt64, options: LifeOptions = LifeOptions())
    -> (session: SessionCore, ticket: Ticket)
  {
    lastSlot += 1
    let ticket = uplink.newTicket()
    let session = SessionCore(
      path, life: life, slot: lastSlot, ticket: ticket, options: options,
      uplink: uplink)
    sessions.append(session)
    session.connected()
    return (session, ticket)
  }

  /// Returns a ticket if the message must wait for room in the window.
  package func send(
    _ message: UnsafeRawBufferPointer, topic: Topic, to scope: Scope, isReliable: Bool,
    in session: SessionCore
  ) throws(Failure) -> Ticket? {
    try session.checkOpen()
    try session.rights.checkSending(on: topic)
    return try session.sendQueue.send(message, topic: topic, to: scope, isReliable: isReliable)
  }

  /// Sets a key, or with no `value` removes it. Returns a ticket as `send` does.
  package func write(
    _ value: UnsafeRawBufferPointer?, key: String, topic: Topic, in session: SessionCore,
    now: Instant
  ) throws(Failure) -> Ticket? {
    try session.checkOpen()
    guard !session.path.session.name.isReserved else { throw .privateSession }
    try session.rights.checkSending(on: topic)
    guard key.utf8.count <= Limits.keyBytes else {
      throw .tooLarge("the key", bytes: key.utf8.count, limit: Limits.keyBytes)
    }
    let note = Note(value == nil ? .removal : .value, key: key, version: uplink.newVersion(at: now))
    return try session.sendQueue.send(
      value ?? UnsafeRawBufferPointer(start: nil, count: 0), topic: topic,
      to: value == nil ? .lives([]) : .session, isReliable: true, note: note)
  }

  /// Tells whoever shared that file that this peer has it.
  package func acknowledge(file: MessageID, in session: SessionCore) {
    guard (try? session.checkOpen()) != nil, let topic = try? Topic(file.description) else {
      return
    }
    _ = try? session.sendQueue.send(
      UnsafeRawBufferPointer(start: nil, count: 0), topic: topic, to: .lives([]), isReliable: true,
      note: Note(.receipt))
  }

  package func flush(_ session: SessionCore) throws(Failure) -> Ticket {
    try session.checkOpen()
    return session.sendQueue.flush()
  }

  /// The ticket is completed once the peer is in `session`.
  package func invite(
    _ id: NodeID, foundBy browser: SessionCore, to session: SessionCore, context: [UInt8],
    timeout: Interval,
    now: Instant
  ) throws(Failure) -> Ticket {
    try browser.checkOpen()
    try checkPrivate(session)
    guard context.count <= Limits.labelBytes else {
      throw .tooLarge("the context", bytes: context.count, limit: Limits.labelBytes)
    }
    guard let member = try? browser.sendQueue.recipient(id, topic: .none) else {
      throw Failure(.unknownPeer, "\(id) is not advertising")
    }
    let timeout = min(timeout, Terms.longestGrace)
    let ticket = session.invitations.expect(member.snapshot, until: now + timeout)
    browser.sendQueue.signal(
      .invite(id: ticket.number, life: session.life, timeout: timeout, context: context),
      to: member.life)
    return ticket
  }

  /// The ticket is completed once the inviter is in `session`.
  package func accept(
    _ invitation: Invitation, from advertiser: SessionCore?, into session: SessionCore, now: Instant
  ) throws(Failure) -> Ticket {
    try checkPrivate(session)
    guard now < invitation.deadline else { throw Failure(.timeout, "the invitation has run out") }
    uplink.now = max(uplink.now, now)
    return session.invitations.accept(invitation) { advertiser?.decline(invitation, $0) }
  }

  package func takeTrustRequests() -> [(session: SessionCore, snapshot: MemberSnapshot)] {
    guard !uplink.trustRequests.isEmpty else { return [] }
    return exchange(&uplink.trustRequests, with: []).compactMap { slot, snapshot in
      sessions.first { $0.slot == slot }.map { ($0, snapshot) }
    }
  }

  /// Withdraws a send, a flush or an invitation, and returns whether it was still waiting.
  package func cancel(_ ticket: Ticket, in session: SessionCore) -> Bool {
    uplink.wantsTurn = true
    return session.sendQueue.cancel(ticket) || session.invitations.cancel(ticket)
  }

  /// Ends a session at once, without waiting to hear from the relay.
  package func abandon(_ session: SessionCore, _ failure: Failure) { session.abandon(failure) }

  /// Leaves at once. What is unconfirmed by then is reported as undelivered.
  package func leave(_ session: SessionCore) -> Ticket {
    let ticket = uplink.newTicket()
    session.leave(ticket)
    return ticket
  }

  package func nextEvent(in session: SessionCore) -> Event? { session.receiver.nextEvent() }

  package func nextArrival(in session: SessionCore) -> Arrival? { session.receiver.nextArrival() }

  package func takeCompletions() -> [Completion] {
    defer { uplink.completions = [] }
    return uplink.completions
  }

  // MARK: From the network

  /// Takes over a connection that has been welcomed, in place of any other.
  package func attach(_ transport: any Transport, terms: Terms, now: Instant) {
    uplink.now = now
    drop(reporting: nil)
    uplink.connect(transport, terms: terms)
    reader = FrameReader()
    lastHeard = now
    attachments += 1
    uplink.send(.attach(run: run, number: attachments, name: name, info: info, features: features))
    for session in sessions where session.ending == nil { session.connected() }
  }

  package func receive(_ bytes: UnsafeRawBufferPointer, now: Instant) {
    uplink.now = now
    lastHeard = now
    var input = ByteReader(bytes)
    do throws(Failure) {
      while uplink.isOnline,
        let frame = try reader.next(RelayFrame.self, from: &input, limit: Limits.frameBytes)
      {
        try handle(frame)
      }
    } catch {
      lose(error, mayRetry: true)
    }
  }

  /// Whether unreliable messages are flowing, and there is no path for datagrams.
  package var wantsDatagrams: Bool { isOnline && uplink.datagrams.isMissing }

  /// Each write to `transport` is one datagram. `token` is random.
  package func attach(datagrams transport: any Transport, token: [UInt8], now: Instant) {
    guard isOnline else { return transport.close() }
    uplink.send(.datagrams(token: token))
    uplink.datagrams.open(transport, token: token, now: now)
  }

  package func receive(datagram: UnsafeRawBufferPointer, now: Instant) {
    uplink.now = now
    uplink.datagrams.heard(at: now)
    if uplink.datagrams.deadline <= now { uplink.wantsTurn = true }
    var (input, reader) = (ByteReader(datagram), FrameReader())
    while let frame = try? reader.next(RelayFrame.self, from: &input, limit: Limits.datagramBytes) {
      if case .deliver(_, 0, _) = frame { try? handle(frame) }
    }
  }

  package func closed(_ failure: Failure, now: Instant) {
    uplink.now = now
    lose(failure, mayRetry: true)
  }

  /// Ends every session, because no relay will have this client.
  package func fail(_ failure: Failure) {
    for session in sessions { session.end(failure) }
    sessions = []
    drop(reporting: nil)
  }

  /// Acts on deadlines and writes. Returns the loss of the connection, if the turn brought that.
  package func endTurn(now: Instant) -> Loss? {
    uplink.now = now
    if uplink.isOnline, now >= lastHeard + timeout {
      lose(Failure(.timeout, "the relay was silent for \(timeout)"), mayRetry: true)
    }
    uplink.sampleBacklog()
    uplink.releaseThrottle()
    for (id, peer, failure) in uplink.declines.isEmpty ? [] : exchange(&uplink.declines, with: []) {
      for session in sessions { session.invitations.declined(id, by: peer, failure) }
    }
    for session in sessions { session.advance() }
    sessions.removeAll { $0.ending != nil }
    if now >= uplink.lastWritten + Limits.heartbeat { uplink.send(.ping) }
    repeat {
      writeBatches()
      for session in sessions { session.receiver.writeAcksIfDue() }
    } while uplink.write()
    uplink.wantsTurn = false
    return loss.take()
  }

  /// Whether a call or an arrival has made `endTurn` due before `nextDeadline`.
  package var wantsTurn: Bool { uplink.wantsTurn }
  package var isOnline: Bool { uplink.isOnline }

  package var nextDeadline: Instant {
    let own =
      isOnline ? min(lastHeard + timeout, uplink.lastWritten + Limits.heartbeat) : .never
    return sessions.reduce(
      min(min(own, uplink.datagrams.deadline), uplink.throttledUntil ?? .never)
    ) { min($0, $1.deadline) }
  }

  /// One from each session in turn, so that none starves even if there is room for only one.
  private func writeBatches() {
    var passed = 0
    while passed < sessions.count {
      lastWriter = (lastWriter + 1) % sessions.count
      passed = sessions[lastWriter].writeNext() ? 0 : passed + 1
    }
  }

  /// Three missed heartbeats, and time for TCP to repeat a lost one.
  private var timeout: Interval { Limits.heartbeat * 3 + uplink.roundTrip * 4 }

  private func handle(_ frame: RelayFrame) throws(Failure) {
    if case .deliver(let lane, let number, let batch) = frame {
      if number == 0, !exchange(&uplink.datagrams.isWanted, with: true) { uplink.wantsTurn = true }
      _ = sessions.contains { $0.receiver.deliver(batch, number: number, lane: lane) }
      return
    }
    uplink.wantsTurn = true
    switch frame {
    case .slice(let lane, let number, let piece):
      for session in sessions {
        try session.receiver.take(slice: piece, number: number, lane: lane)
      }
    case .mark(let number):
      uplink.send(.echo(number))
    case .echo(let number):
      uplink.echoed(number)
    case .hurry(let lane):
      for session in sessions { session.receiver.hurry(lane: lane) }
    case .member(let slot, _, _), .left(let slot, _, _, _, _), .joined(let slot, _, _),
      .ended(let slot, _), .open(_, let slot, _, _, _), .confirm(let slot, _), .allow(let slot, _),
      .stuck(let slot, _, _, _), .unmerged(let slot, _, _), .release(let slot, _),
      .store(.unkept(let slot, _, _)), .rights(let slot, _), .knock(let slot, _),
      .forbidden(let slot, _, _):
      try sessions.first { $0.slot == slot && $0.ending == nil }?.handle(frame)
    case .store(.clock(let version)):
      uplink.saw(clock: version)
      for session in sessions { session.store.endRests() }
    case .store(let answer):
      _ = sessions.contains { $0.store.handle(answer) }
    case .close(let failure, let mayRetry):
      lose(failure, mayRetry: mayRetry)
    case .linked(let ids):
      linkedRelays = ids
    case .features(let features):
      uplink.relayFeatures = features
      if features.contains(.pacing), self.features?.contains(.pacing) == true {
        uplink.startPacing()
      }
    case .terms(let terms):
      uplink.terms = terms
    case .elsewhere(let addresses):
      elsewhere = addresses
    case .ping, .deliver:
      break
    case .challenge, .welcome:
      throw .violation("the handshake is over")
    }
  }

  private func checkPrivate(_ session: SessionCore) throws(Failure) {
    guard session.path.session.name.isPrivate else {
      throw Failure(.invalid, "only a private session is entered by invitation")
    }
    try session.checkOpen()
  }

  private func lose(_ failure: Failure, mayRetry: Bool) {
    guard uplink.isOnline else { return }
    drop(reporting: failure)
    uplink.wantsTurn = true
    loss = Loss(failure: failure, mayRetry: mayRetry, elsewhere: exchange(&elsewhere, with: []))
  }

  private func drop(reporting failure: Failure?) {
    loss = nil
    guard uplink.isOnline else { return }
    uplink.disconnect()
    (linkedRelays, uplink.relayFeatures) = ([], [])
    for session in sessions { session.disconnected(failure) }
  }
}
