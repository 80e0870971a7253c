import EightwayWire

/// The receiving half of a life: it drops repeats, finds gaps, and acknowledges.
final class Receiver {
  /// A pause stops messages but not roster changes. An app that never reads ends here.
  static let overflow = 256 << 20

  private let slot: Int
  private let uplink: Uplink
  /// Signals are acted on as they come, whether or not the app is reading.
  var onSignal: (Signal, Contact) -> Void = { _, _ in }
  var onGap: (Contact) -> Void = { _ in }
  private var inbox = Inbox()
  private var lanes: [Int: Contact] = [:]
  private var owedAcks: [Contact] = []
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

  func report(_ event: Event, about contact: Contact) {
    guard contact.trust != .refused else { return }
    enqueue(Inbox.Item(content: .event(event), gate: contact.trust == .undecided ? contact : nil))
  }

  func erase(_ contact: Contact) {
    inbox.erase(contact.life)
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

  func open(lane: Int, from contact: Contact, floor: Int, isFirst: Bool) {
    closeLane(of: contact)
    lanes[lane] = contact
    contact.lane = lane
    let received = contact.received ?? (isFirst ? floor : 0)
    contact.received = max(received, floor)
    if floor > received {
      onGap(contact)
      let gap = contact.trust == .refused ? Arrival.nothing : .event(.gap(from: contact.card))
      enqueue(Inbox.Item(content: gap, mark: (contact, floor)))
    }
    // The relay may never have seen an acknowledgement; this one spares it the replay.
    if contact.accepted > 0 { oweAck(to: contact, isUrgent: true) }
  }

  /// Returns false if the lane is not one of this session's.
  func deliver(_ batch: Batch, number: Int, lane: Int) -> Bool {
    guard let contact = lanes[lane] else { return false }
    guard number == 0 || number > contact.received ?? 0 else {
      oweAck(to: contact)
      return true
    }
    if number > 0 { contact.received = number }
    if batch.kind == .messages, contact.trust != .refused {
      enqueue(
        Inbox.Item(
          content: .batch(batch, from: contact.card), mark: number > 0 ? (contact, number) : nil))
    } else if number > 0 {
      take(batch, number: number, from: contact)
    }
    return true
  }

  func hurry(lane: Int) {
    if let contact = lanes[lane] { oweAck(to: contact, isUrgent: true) }
  }

  func closeLane(of contact: Contact) {
    if let lane = contact.lane.take() { lanes[lane] = nil }
  }

  func disconnected() {
    for contact in lanes.values { contact.lane = nil }
    lanes = [:]
  }

  func writeAcksIfDue() {
    if uplink.now + (uplink.hasOutput ? FlowLimits.ackRide : .seconds(0)) >= ackDeadline {
      writeAcks()
    }
  }

  private func writeAcks() {
    guard !owedAcks.isEmpty else { return }
    for contact in owedAcks {
      contact.isOwedAck = false
      if let lane = contact.lane { uplink.send(.ack(lane: lane, number: contact.accepted)) }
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

  /// For a batch that the app never sees.
  private func take(_ batch: Batch, number: Int, from contact: Contact) {
    if inbox.isAllAccepted {
      accept(number, from: contact, cost: batch.bytes.count)
    } else {
      enqueue(Inbox.Item(content: .nothing, mark: (contact, number)))
    }
    var offset = batch.start
    while batch.kind == .signals, contact.trust != .refused, offset < batch.bytes.count {
      let message = batch.message(at: offset)
      offset = message.endIndex
      if let signal = Signal(message) { onSignal(signal, contact) }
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
      if let (contact, number) = item.mark { accept(number, from: contact, cost: item.cost) }
    }
  }

  private func accept(_ number: Int, from contact: Contact, cost: Int) {
    contact.accepted = number
    unacknowledgedBytes += cost
    oweAck(to: contact, isUrgent: unacknowledgedBytes >= uplink.flow.congestion)
  }

  private func oweAck(to contact: Contact, isUrgent: Bool = false) {
    if case let deadline = isUrgent ? uplink.now : uplink.now + FlowLimits.ackDelay,
      deadline < ackDeadline
    {
      ackDeadline = deadline
      uplink.wantsTurn = true
    }
    guard !contact.isOwedAck else { return }
    contact.isOwedAck = true
    owedAcks.append(contact)
  }
}
