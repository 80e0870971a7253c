import EightwayWire

/// What the sessions of one client share: the way to the relay, and the way back to the caller.
final class Uplink {
  let flow: FlowLimits
  /// Whether this client has the feature `resume`.
  let resumes: Bool
  /// The time of the event being handled.
  var now = Instant.zero
  /// Those of the latest relay.
  var terms = Terms()
  /// Since when there has been no relay, or nil while there is one.
  private(set) var offlineSince: Instant? = .zero
  var completions: [Completion] = []
  /// Newcomers that the app is to decide about, each with its session's slot.
  var trustRequests: [(slot: Int, snapshot: MemberSnapshot)] = []
  /// They come to the browser, and concern whichever session invited.
  var declines: [(id: Int, peer: NodeID, failure: Failure)] = []
  /// Those of the present relay. They are known by the time that a session is seated.
  var relayFeatures = Features()
  /// How many files the relay is taking from this client.
  var openShares = 0
  /// Those of this client's role, and until when they allow nothing more to be written.
  var rates = Rates()
  private(set) var throttledUntil: Instant?
  var datagrams = DatagramUplink()
  /// Whether a call or an arrival has left something for `endTurn` to do.
  var wantsTurn = false

  private var transport: (any Transport)?
  private var outbox = Outbox()
  private var backlog = 0
  private(set) var isStarved = false
  /// Nil unless the relay echoes marks.
  private var pacer: Pacer?
  private var throttle = Throttle(burst: .seconds(1))
  private(set) var lastWritten = Instant.zero
  private var lastTicket = 0
  private var lastRequestID = 0
  /// The boxes' clock for writes to keys, less this client's own time, and the last version used.
  private var versionBase: Int?
  private var lastVersion = 0

  init(flow: FlowLimits, resumes: Bool) { (self.flow, self.resumes) = (flow, resumes) }

  var isOnline: Bool { transport != nil }
  var hasOutput: Bool { !outbox.isEmpty }

  var roundTrip: Interval { pacer?.window.roundTrip ?? .zero }

  var hasRoom: Bool {
    isOnline && throttledUntil == nil && backlog + outbox.count < flow.congestion
      && pacer?.hasRoom(waiting: outbox.count) != false
  }

  /// How much of `count` unreliable bytes to write at a time.
  func cut(_ count: Int) -> Int { count <= flow.small ? count : pacer?.cut(count) ?? count }

  func startPacing() { pacer = pacer ?? Pacer(flow: flow) }

  func withoutPacing(_ body: () -> Void) {
    let kept = pacer.take()
    body()
    pacer = kept
  }

  func echoed(_ mark: Int) { pacer?.echoed(mark, isStarved: isStarved, at: now) }

  /// Whether a datagram may go now. They share the connection's window, so they cannot starve it.
  func hasRoomForDatagram(mayRunAhead: Bool) -> Bool {
    throttledUntil == nil && pacer?.hasRoomForDatagram(mayRunAhead: mayRunAhead) != false
  }

  /// Returns false if it has to go on the connection instead.
  func send(datagram: PeerFrame, size: Int) -> Bool {
    guard datagrams.send(datagram, size: size) else { return false }
    pacer?.count(size, at: now)
    if rates.isLimited { charge(for: datagram) }
    return true
  }

  func connect(_ transport: any Transport, terms: Terms) {
    self.transport = transport
    self.terms = terms
    offlineSince = nil
    sampleBacklog()
    lastWritten = now
  }

  func disconnect() {
    transport.take()?.close()
    datagrams.close()
    (outbox, pacer) = (Outbox(), nil)
    offlineSince = now
  }

  /// Without a connection the frame is dropped: a new one starts by restating everything.
  func send(_ frame: PeerFrame) {
    wantsTurn = true
    guard isOnline else { return }
    frame.encode(to: &outbox)
    if rates.isLimited { charge(for: frame) }
  }

  /// At the start of a turn.
  func releaseThrottle() {
    if throttledUntil != nil { updateThrottle() }
  }

  private func charge(for frame: PeerFrame) {
    let (messages, bytes) =
      switch frame {
      case .send(_, _, _, let batch): (batch.ratedCount, batch.bytes.count)
      case .slice(_, _, let piece): (piece.isLast ? 1 : 0, piece.bytes.count)
      case .store(.chunk(_, let bytes)): (0, bytes.count)
      default: (0, 0)
      }
    guard bytes > 0 else { return }
    throttle.charge(messages: messages, bytes: bytes, since: now, at: rates)
    updateThrottle()
  }

  private func updateThrottle() {
    let release = throttle.release(since: now, at: rates)
    throttledUntil = release > now ? release : nil
  }

  /// Returns whether there was anything to write.
  func write() -> Bool {
    datagrams.write(at: now, roundTrip: roundTrip)
    if let mark = pacer?.probe(before: outbox.count, at: now) {
      var probe = Outbox()
      PeerFrame.mark(mark).encode(to: &probe)
      transport?.write(&probe)
    }
    if let mark = pacer?.mark(after: outbox.count, at: now) { send(.mark(mark)) }
    guard hasOutput else { return false }
    transport?.write(&outbox)
    sampleBacklog()
    lastWritten = now
    return true
  }

  /// The transport is touched only during a turn, so the app's calls may come from any thread.
  func sampleBacklog() {
    (backlog, isStarved) = (transport?.backlog ?? 0, transport?.isStarved == true)
  }

  func newRequestID() -> Int {
    lastRequestID += 1
    return lastRequestID
  }

  /// For the version of a write that the app is shown.
  func saw(version: Int) { lastVersion = max(lastVersion, min(version, Limits.stamp)) }

  /// For a reading of a box's clock, which has just come.
  func saw(clock: Int) {
    saw(version: clock)
    versionBase = min(clock, Limits.stamp) - Int(now.milliseconds)
  }

  /// Higher than any that has been seen. The client's own date plays no part.
  func newVersion(at now: Instant) -> Int {
    lastVersion = max(lastVersion + 1, versionBase.map { $0 + Int(now.milliseconds) } ?? 0)
    return lastVersion
  }

  func newTicket(wantsTurn: Bool = true) -> Ticket {
    if wantsTurn { self.wantsTurn = true }
    lastTicket += 1
    return Ticket(number: lastTicket)
  }

  func complete(_ ticket: Ticket, _ failure: Failure? = nil) {
    completions.append(Completion(ticket: ticket, failure: failure))
  }
}
