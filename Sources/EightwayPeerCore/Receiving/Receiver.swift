import EightwayWire

/// The receiving half of a life: it drops repeats, finds gaps, and acknowledges.
final class Receiver {
  /// A pause stops messages but not roster changes. An app that never reads ends here.
  static let overflow = 256 << 20

  /// How many senders' unfinished messages are kept after they have gone, in case they return.
  private static let keptMessages = 16

  let slot: Int
  private let uplink: Uplink
  /// Signals are acted on as they come, whether or not the app is reading.
  var onSignal: (Signal, RosterEntry) -> Void = { _, _ in }
  /// Told of a sender some of whose signals will never come.
  var onGap: (RosterEntry) -> Void = { _ in }
  private var inbox = Inbox()
  private var lanes: [Int: RosterEntry] = [:]
  private var unfinished = Queue<RosterEntry>()
  private var owedAcks: [RosterEntry] = []
  private var unacknowledgedBytes = 0
  private(set) var ackDeadline = Instant.never
  /// The socket is always read, or an app that waits in `send` would never see its `confirm`.
  /// Instead the relay is asked to hold this session's messages back.
  private(set) var isPaused = false

  init(slot: Int, uplink: Uplink) {
    self.slot = slot
    self.uplink = uplink
  }

  var hasEvents: Bool { inbox.isReadable }
  var isOverflowing: Bool { inbox.cost > Self.overflow }

  func report(_ event: Event) { enqueue(Inbox.Item(content: .event(event))) }

  func report(_ event: Event, about member: RosterEntry) {
    guard member.trust != .refused else { return }
    enqueue(
      Inbox.Item(content: .event(event), awaitingTrust: member.trust == .undecided ? member : nil))
  }

  func erase(_ member: RosterEntry) {
    inbox.erase(member.life)
    adjust()
  }

  func nextEvent() -> Event? {
    while hasEvents {
      let before = inbox.cost
      let event = inbox.next()
      if inbox.cost != before { adjust() }
      if let event { return event }
    }
    return nil
  }

  func nextArrival() -> Arrival? {
    defer { adjust() }
    return inbox.nextWhole()
  }

  func open(lane: Int, from member: RosterEntry, floor: Int, isFirst: Bool) {
    closeLane(of: member)
    lanes[lane] = member
    member.lane = lane
    let received = member.received ?? (isFirst ? floor : 0)
    member.received = max(received, floor)
    if isFirst, member.signalsIn.restarts(atFirstFloor: floor) { onGap(member) }
    if floor > received {
      member.message = Reassembly()
      if !member.resumes { onGap(member) }
      let gap = member.trust == .refused ? Arrival.nothing : .event(.gap(from: member.snapshot))
      enqueue(Inbox.Item(content: gap, mark: (member, floor)))
    }
    // The relay may never have seen an acknowledgement; this one spares it the replay.
    if member.accepted > 0 { oweAck(to: member, isUrgent: true) }
  }

  /// Returns false if the lane is not one of this session's.
  func deliver(_ batch: Batch, number: Int, lane: Int) -> Bool {
    guard let member = lanes[lane] else { return false }
    guard number == 0 || number > member.received ?? 0 else {
      oweAck(to: member)
      return true
    }
    if number > 0 { member.received = number }
    if member.trust != .refused,
      let batch = batch.kind == .messages ? batch : assemble(batch, number: number, from: member)
    {
      enqueue(
        Inbox.Item(
          content: .batch(batch, from: member.snapshot), mark: number > 0 ? (member, number) : nil))
    } else if number > 0 {
      take(batch, number: number, from: member)
    }
    return true
  }

  func take(slice: Piece, number: Int, lane: Int) throws(Failure) {
    guard let member = lanes[lane],
      let bytes = number > 0
        ? member.slices.reliable.add(slice) : member.slices.unreliable.add(slice)
    else { return }
    _ = deliver(try Batch(bytes: bytes), number: number, lane: lane)
  }

  func hurry(lane: Int) {
    if let member = lanes[lane] { oweAck(to: member, isUrgent: true) }
  }

  func departed(_ member: RosterEntry) {
    closeLane(of: member)
    if member.hasLeft { member.message = Reassembly() }
    guard member.message.count > 0 else { return }
    unfinished.removeAll { $0 === member || $0.ref != nil }
    unfinished.append(member)
    guard unfinished.count > Self.keptMessages, let oldest = unfinished.dequeue() else { return }
    (oldest.message, oldest.wasErased) = (Reassembly(), true)
  }

  func disconnected() { Array(lanes.values).forEach(closeLane) }

  func writeAcksIfDue() {
    if uplink.now + (uplink.hasOutput ? FlowLimits.ackRide : .seconds(0)) >= ackDeadline {
      writeAcks()
    }
  }

  private func writeAcks() {
    guard !owedAcks.isEmpty else { return }
    for member in owedAcks {
      member.isOwedAck = false
      if let lane = member.lane { uplink.send(.ack(lane: lane, number: member.accepted)) }
    }
    owedAcks.removeAll(keepingCapacity: true)
    unacknowledgedBytes = 0
    ackDeadline = .never
  }

  /// Acknowledges all that has come, as the app can still read it, and takes nothing more.
  func finish() {
    accept(limit: .max)
    writeAcks()
    disconnected()
  }

  private func closeLane(of member: RosterEntry) {
    if let lane = member.lane.take() { lanes[lane] = nil }
    member.slices = (Reassembly(), Reassembly())
  }

  /// The messages that a batch of pieces completes, if any.
  private func assemble(_ batch: Batch, number: Int, from member: RosterEntry) -> Batch? {
    guard batch.kind == .pieces, number > 0 else { return nil }
    var whole = Batch(topic: batch.topic)
    batch.forEachMessage { message in
      Piece(message).flatMap { member.message.add($0) }?.withUnsafeBytes { whole.append($0) }
    }
    return whole.count > 0 ? whole : nil
  }

  /// For a batch that the app never sees.
  private func take(_ batch: Batch, number: Int, from member: RosterEntry) {
    if inbox.isAllAccepted {
      accept(number, from: member, cost: batch.bytes.count)
    } else {
      enqueue(Inbox.Item(content: .nothing, mark: (member, number)))
    }
    var offset = batch.start
    while batch.kind == .signals, member.trust != .refused, offset < batch.bytes.count {
      let message = batch.message(at: offset)
      offset = message.endIndex
      let signal = Signal(message)
      if case .resume(let position) = signal {
        if !member.signalsIn.resume(at: position) { onGap(member) }
      } else if member.signalsIn.take(), let signal {
        onSignal(signal, member)
      }
    }
    uplink.wantsTurn = true
  }

  private func enqueue(_ item: Inbox.Item) {
    inbox.append(item)
    if isOverflowing { uplink.wantsTurn = true }
    adjust()
  }

  private func adjust() {
    let flow = uplink.flow
    accept(limit: flow.acknowledgedAhead)
    guard isPaused ? inbox.cost < flow.unread / 2 : inbox.cost > flow.unread else { return }
    isPaused.toggle()
    uplink.send(.pause(slot: slot, isPaused: isPaused))
  }

  private func accept(limit: Int) {
    while let item = inbox.accept(limit: limit) {
      if let (member, number) = item.mark { accept(number, from: member, cost: item.cost) }
    }
  }

  private func accept(_ number: Int, from member: RosterEntry, cost: Int) {
    member.accepted = number
    unacknowledgedBytes += cost
    oweAck(to: member, isUrgent: unacknowledgedBytes >= uplink.flow.congestion)
  }

  private func oweAck(to member: RosterEntry, isUrgent: Bool = false) {
    if case let deadline = isUrgent ? uplink.now : uplink.now + FlowLimits.ackDelay,
      deadline < ackDeadline
    {
      ackDeadline = deadline
      uplink.wantsTurn = true
    }
    guard !member.isOwedAck else { return }
    member.isOwedAck = true
    owedAcks.append(member)
  }
}
