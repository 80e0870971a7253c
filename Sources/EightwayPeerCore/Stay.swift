import EightwayWire

/// One life of this client: its stay in one session, across any number of connections.
package final class Stay {
  private enum Phase {
    case joining(Ticket)
    case seated
    case leaving([Ticket])
    case ended(Failure)
  }

  package let path: JoinPath
  let slot: Int
  let receiver: Receiver
  let sender: Sender
  let requests: Requests
  private let life: UInt64
  private let uplink: Uplink
  private let company: Company
  private var phase: Phase
  /// Whether the app has been told `disconnected` and not yet `reconnected`.
  private var isReportedOffline = false

  init(_ path: JoinPath, life: UInt64, slot: Int, ticket: Ticket, uplink: Uplink) {
    self.path = path
    self.life = life
    self.slot = slot
    self.uplink = uplink
    phase = .joining(ticket)
    receiver = Receiver(slot: slot, uplink: uplink)
    sender = Sender(slot: slot, uplink: uplink, receiver: receiver)
    company = Company(session: path.session, uplink: uplink, receiver: receiver, sender: sender)
    requests = Requests(uplink: uplink, sender: sender, company: company)
  }

  package var mesh: Label? { company.mesh }
  package var roster: [Card] { company.roster.contacts.map(\.card) }
  package var hasEvents: Bool { receiver.hasEvents }
  package var shedCount: Int { sender.shed }

  /// Why it ended, once it has: `left` if the app asked. Its events can still be read.
  package var ending: Failure? {
    if case .ended(let failure) = phase { failure } else { nil }
  }

  var deadline: Instant { min(receiver.ackDeadline, company.deadline, requests.deadline) }

  private var hasLeft: Failure { Failure(.left, "this peer has left \(path.session)") }

  func checkOpen() throws(Failure) {
    if case .leaving = phase { throw hasLeft }
    if let ending { throw ending }
  }

  func connected() {
    var request = JoinRequest(slot: slot, life: life, session: path.session.name, mesh: path.mesh)
    request.lastMesh = company.mesh
    request.isPaused = receiver.isPaused
    request.known = company.roster.contacts.map(\.life)
    uplink.send(.join(request))
  }

  /// `failure` is nil when the client is only moving to another connection.
  func disconnected(_ failure: Failure?) {
    suspend()
    if case .leaving = phase { end(hasLeft) }
    guard case .seated = phase, let failure, !isReportedOffline else { return }
    isReportedOffline = true
    receiver.report(.disconnected(failure))
  }

  func handle(_ frame: RelayFrame) throws(Failure) {
    switch frame {
    case .member(_, let reach, let record):
      try company.member(record, reach: reach)
    case .left(_, let life, let reason, let acked, let due):
      company.left(life, reason: reason, acked: acked, due: due)
    case .joined(_, let mesh):
      try joined(mesh)
    case .ended(_, let failure) where failure.reason == .moved:
      suspend()
      connected()
      if case .leaving = phase { uplink.send(.leave(slot: slot)) }
    case .ended(_, let failure):
      end(failure.reason == .left ? hasLeft : failure)
    case .open(let lane, _, let life, let floor, let isFirst):
      guard let contact = company.roster[life] else { throw .violation("a stranger has a lane") }
      if case .leaving = phase { return }
      receiver.open(lane: lane, from: contact, floor: floor, isFirst: isFirst)
    case .confirm(_, let number):
      try sender.confirm(number)
    case .allow(_, let bytes):
      sender.allow(bytes)
    case .stuck(_, let life, let isStuck, let acked):
      guard let contact = company.roster[life] else { return }
      contact.acked = max(contact.acked, acked)
      sender.setStuck(isStuck, contact)
    default:
      break
    }
  }

  func advance() {
    company.tick()
    requests.advance()
    guard receiver.isOverflowing else { return }
    abandon(Failure(.slow, "more than \(Receiver.overflow) bytes of events were left unread"))
  }

  func abandon(_ failure: Failure) {
    guard ending == nil else { return }
    end(failure)
    uplink.send(.leave(slot: slot))
  }

  func leave(_ ticket: Ticket) {
    switch phase {
    case .ended:
      uplink.complete(ticket)
    case .leaving(let tickets):
      phase = .leaving(tickets + [ticket])
    case .joining, .seated:
      if case .joining(let joining) = phase { uplink.complete(joining, hasLeft) }
      phase = .leaving([ticket])
      requests.failAll(hasLeft)
      receiver.finish()
      while sender.writeNext() {}
      uplink.send(.leave(slot: slot))
      if !uplink.isOnline { end(hasLeft) }
    }
  }

  func end(_ failure: Failure) {
    switch phase {
    case .joining(let ticket): uplink.complete(ticket, failure)
    case .leaving(let tickets): for ticket in tickets { uplink.complete(ticket) }
    case .seated: break
    case .ended: return
    }
    phase = .ended(failure)
    requests.failAll(failure)
    sender.abandon()
    receiver.finish()
  }

  private func suspend() {
    sender.suspend()
    receiver.disconnected()
    company.disconnected()
  }

  private func joined(_ mesh: Label) throws(Failure) {
    if isReportedOffline { receiver.report(.reconnected) }
    isReportedOffline = false
    try company.joined(mesh)
    sender.resume()
    guard case .joining(let ticket) = phase else { return }
    phase = .seated
    uplink.complete(ticket)
  }
}
