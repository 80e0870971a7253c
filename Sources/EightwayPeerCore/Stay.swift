import EightwayWire

/// One life of this client: its stay in one session, across any number of connections.
/// Touch it only as its `PeerCore` may be touched.
package final class Stay: @unchecked Sendable {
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
  package let transfers: Transfers
  let invitations: Invitations
  package let life: UInt64
  private let certificate: [UInt8]
  private let uplink: Uplink
  private let company: Company
  private var phase: Phase
  /// Whether the app has been told `disconnected` and not yet `reconnected`.
  private var isReportedOffline = false

  init(
    _ path: JoinPath, life: UInt64, slot: Int, ticket: Ticket, certificate: [UInt8], vets: Bool,
    uplink: Uplink
  ) {
    self.certificate = certificate
    self.path = path
    self.life = life
    self.slot = slot
    self.uplink = uplink
    phase = .joining(ticket)
    receiver = Receiver(slot: slot, uplink: uplink)
    sender = Sender(slot: slot, uplink: uplink, receiver: receiver)
    company = Company(session: path.session, uplink: uplink, receiver: receiver, sender: sender)
    requests = Requests(uplink: uplink, sender: sender, company: company)
    transfers = Transfers(uplink: uplink, requests: requests)
    invitations = Invitations(slot: slot, uplink: uplink, company: company, receiver: receiver)
    company.vets = vets
    receiver.onSignal = { [unowned self] in handle($0, from: $1) }
    receiver.onGap = { [unowned self] in interrupted($0) }
    sender.onGiveUp = { [unowned self] in interrupted($0) }
    company.onLeft = { [unowned self] in
      transfers.interrupt(with: $0.life, Failure($1, "the other peer is gone"))
    }
  }

  package var mesh: Label? { company.mesh }
  package var roster: [Card] { company.roster.contacts.filter { $0.trust == .trusted }.map(\.card) }
  package var hasEvents: Bool { receiver.hasEvents }
  package var shedCount: Int { sender.shed }

  /// Why it ended, once it has: `left` if the app asked. Its events can still be read.
  package var ending: Failure? {
    if case .ended(let failure) = phase { failure } else { nil }
  }

  var deadline: Instant {
    min(receiver.ackDeadline, company.deadline, requests.deadline, invitations.deadline)
  }

  private var hasLeft: Failure { Failure(.left, "this peer has left \(path.session)") }

  package func checkOpen() throws(Failure) {
    if case .leaving = phase { throw hasLeft }
    if let ending { throw ending }
  }

  func connected() {
    var request = JoinRequest(slot: slot, life: life, session: path.session.name, mesh: path.mesh)
    request.lastMesh = company.mesh
    request.isPaused = receiver.isPaused
    request.certificate = certificate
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
      guard let contact = company.roster[life] else { return }
      if case .leaving = phase { return }
      receiver.open(lane: lane, from: contact, floor: floor, isFirst: isFirst)
    case .unmerged(_, let life, let failure):
      invitations.unmerged(life, failure)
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
    requests.advance { transfers.isWaitingForWindow }
    transfers.advance()
    invitations.advance()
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
      failAll(hasLeft)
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
    failAll(failure)
    sender.abandon()
    receiver.finish()
  }

  /// The app's answer about a newcomer, or a change of mind about one that it accepted.
  package func decide(_ life: Life, isTrusted: Bool) {
    guard let contact = company.roster[life], contact.trust != .refused else { return }
    uplink.wantsTurn = true
    guard !isTrusted else { return company.trust(contact) }
    company.shun(contact)
    requests.signal(.refuse, to: life)
  }

  /// For an advertiser.
  package func decline(_ invitation: Invitation, _ failure: Failure) {
    guard case .seated = phase else { return }
    requests.signal(.decline(id: invitation.id, failure), to: invitation.sender.record.life)
  }

  private func handle(_ signal: Signal, from contact: Contact) {
    switch signal {
    case .invite(let id, let life, let timeout, let context) where path.session.name == .advertising:
      let inviter = Life(peer: contact.life.peer, number: life)
      receiver.report(
        .invited(
          Invitation(
            sender: contact.card, context: context, id: id, life: inviter,
            deadline: uplink.now + timeout)))
    case .decline(let id, let failure): uplink.declines.append((id, contact.life.peer, failure))
    case .refuse:
      sender.refused(by: contact)
      company.shun(contact)
    case _ where path.session.name.isNearby: break
    default:
      if let transfer = transfers.handle(signal, from: contact) {
        receiver.report(.offered(transfer))
      }
    }
  }

  private func interrupted(_ contact: Contact) {
    transfers.interrupt(
      with: contact.life, Failure(.undelivered, "part of it was lost while one end was stuck"))
  }

  private func failAll(_ failure: Failure) {
    transfers.interrupt(with: nil, failure)
    invitations.failAll(failure)
    requests.failAll(failure)
    for contact in company.roster.contacts where contact.trust == .undecided {
      company.shun(contact)
    }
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
    if path.session.name.isPrivate { invitations.seated() }
    guard case .joining(let ticket) = phase else { return }
    phase = .seated
    uplink.complete(ticket)
  }
}
