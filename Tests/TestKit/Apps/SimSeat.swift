import EightwayPeerCore
import EightwayWire

/// A simulated app in one session. All that it sends and sees goes past the world's `Audit`.
package final class SimSeat {
  package let core: any ClientSession
  package let session: SessionID
  package let life: Life
  package unowned let peer: SimPeer
  package var isReading = true
  package private(set) var events: [Event] = []
  /// The roster as the events have told it.
  package private(set) var view: [Life: MemberSnapshot] = [:]
  package private(set) var mesh: Label?
  /// The streams and files that it writes, and those that it reads.
  package private(set) var transfers: [any SimTransfer] = []
  /// Those that it has been sent and has not answered, if it advertises.
  package var invitations: [SimInvitation] = []
  /// How each invitation that it made or accepted has ended.
  package private(set) var outcomes: [Failure?] = []
  package internal(set) var waitingSends = 0
  package private(set) var flushes: [Failure?] = []

  package internal(set) var readers: [SimReader] = []

  let checksTrust: Bool
  /// The latest answer that it gave about each newcomer.
  private(set) var verdicts: [Life: Bool] = [:]
  /// Newcomers that left before it answered. What they had sent was thrown away.
  private(set) var forgotten: Set<Life> = []
  private(set) var hasLeft = false
  /// Whether a flush may have ended only because the grace had passed since someone got stuck.
  private(set) var hasWaitedOutGrace = false
  private(set) var occupancy = Occupancy()

  init(
    _ core: any ClientSession, in session: SessionID, life: Life, checksTrust: Bool,
    of peer: SimPeer
  ) {
    (self.core, self.session, self.life, self.peer) = (core, session, life, peer)
    self.checksTrust = checksTrust
  }

  package var id: NodeID { life.peer }
  package var isSeated: Bool { core.mesh != nil && core.ending == nil }
  /// Whether it has not left, been ended or crashed.
  var isStaying: Bool { !hasLeft && core.ending == nil && !peer.hasCrashed }
  var audit: Audit { peer.world.audit }

  /// Returns the error, if the send was turned down at once.
  @discardableResult
  package func send(
    _ text: String, padding: Int = 0, topic: String = "", to scope: Scope = .session,
    reliable: Bool = true, key: String? = nil
  ) -> Failure? {
    let topic = try! Topic(topic)
    let number = audit.messages.write(from: self, topic: topic, scope: scope, isReliable: reliable)
    let bytes = Array("\(number) \(text)\n".utf8) + [UInt8](repeating: 0, count: padding)
    var refusal: Failure?
    waitingSends += 1
    let isKept = reliable && scope == .session
    if isKept { audit.keeping.write(number, key: key, topic: topic, by: self) }
    let then: RequestEnd = { [unowned self] failure in
      peer.world.trace(
        "\(self) sends \(number) on \(topic.text): \(failure?.message ?? "accepted")")
      (waitingSends, refusal) = (waitingSends - 1, failure)
      audit.access.check(failure, ofSendBy: peer, on: topic)
      guard failure == nil, audit.access.maySay(peer, on: topic) else { return }
      audit.messages.accepted(number, isOwed: !audit.access.mayBeMuted(peer))
      if isKept { audit.keeping.accepted(number) }
    }
    if let key {
      core.write(bytes, key: key, topic: topic, then: then)
    } else {
      core.send(bytes, topic: topic, to: scope, isReliable: reliable, then: then)
    }
    return refusal
  }

  package func flush(then next: @escaping () -> Void = {}) {
    guard isStaying else { return }
    let covered = audit.keeping.unconfirmed(of: self)
    core.flush { [unowned self] failure in
      flushes.append(failure)
      audit.keeping.flushed(covered, by: self, failure: failure)
      if !peer.reportedStuck.isEmpty { hasWaitedOutGrace = true }
      next()
    }
  }

  package func leave() {
    peer.world.trace("\(self) leaves")
    hasLeft = true
    core.leave()
  }

  /// Returns its number in the audit.
  @discardableResult
  package func invite(_ id: NodeID, foundBy browser: SimSeat, timeout: Interval = .seconds(30))
    -> Int
  {
    let number = audit.invitations.made(by: self, to: id, timeout: timeout)
    core.invite(id, foundBy: browser.core, context: Array("\(number)".utf8), timeout: timeout) {
      [unowned self] failure in
      outcomes.append(failure)
      audit.invitations.ended(number, forInviterWith: failure)
    }
    return number
  }

  package func accept(_ invitation: SimInvitation, from advertiser: SimSeat) {
    let number = audit.invitations.accepted(invitation, into: self)
    core.accept(invitation, from: advertiser.core) { [unowned self] failure in
      outcomes.append(failure)
      audit.invitations.ended(number, forInviteeWith: failure)
    }
  }

  /// For an advertiser.
  package func decline(_ invitation: SimInvitation) {
    audit.invitations.declined(invitation)
    core.decline(invitation)
  }

  /// Writes `count` bytes as fast as they are taken, and then ends it.
  @discardableResult
  package func transfer(_ count: Int, as kind: TransferPlan.Kind = .stream, to id: NodeID)
    throws(Failure) -> any SimTransfer
  {
    let plan = TransferPlan(number: audit.transfers.count, length: count, kind: kind)
    let transfer = try core.open(plan, to: id)
    audit.transfers.opened(transfer, by: self, to: id)
    transfers.append(transfer)
    return transfer
  }

  /// Answers for a Swift client that `checksTrust`.
  package func decide(_ other: Life, isTrusted: Bool) {
    let isThere = (core as? SwiftSession)?.session.knows(other) == true
    peer.world.trace("\(self) \(isTrusted ? "accepts" : "refuses") \(other.short)")
    if !isThere || verdicts[other] != nil { forgotten.insert(other) }
    guard isThere, verdicts[other] != false else { return }
    verdicts[other] = isTrusted
    (core as? SwiftSession)?.session.decide(other, isTrusted: isTrusted)
  }

  package func read(atMost count: Int = .max) {
    for _ in 0..<count {
      switch core.nextEvent() {
      case nil: return
      case .event(let event): see(event)
      case .invited(let invitation):
        audit.note("invited", about: invitation.sender, at: self)
        let isListener = audit.access.role(of: invitation.sender.record.life.peer).topics == []
        if isListener, !invitation.context.isEmpty { audit.fail("a listener's context was heard") }
        // With no context the audit cannot tell which it is, so it is left to time out.
        if !isListener { invitations.append(invitation) }
      case .offered(let transfer, let sender):
        audit.note("offered \(transfer.plan.kind)", about: sender, at: self)
        audit.access.checkTransfer(
          from: sender.record.life, isStream: transfer.plan.kind == .stream)
        audit.transfers.offered(transfer, to: self, by: sender.record.life)
        transfers.append(transfer)
      }
    }
  }

  private func see(_ event: Event) {
    events.append(event)
    peer.world.trace("\(self) sees \(event.summary)")
    audit.willSee(event, at: self)
    var seat: Place?
    switch event {
    case .seated(let new):
      seat = Place(session: session, mesh: new)
      occupancy.move(from: mesh.map { Place(session: session, mesh: $0) }, to: seat)
      mesh = new
    case .joined(let member), .changed(let member):
      seat = Place(of: member.record)
      let old = view.updateValue(member, forKey: member.record.life)
      occupancy.move(from: old.flatMap { Place(of: $0.record) }, to: seat)
    case .left(let member, _):
      let old = view.removeValue(forKey: member.record.life)
      occupancy.move(from: old.flatMap { Place(of: $0.record) }, to: nil)
    default:
      return
    }
    if let seat { audit.check(occupancy[seat], in: seat) }
  }

  /// The texts of the messages read so far.
  package var texts: [String] { events.compactMap(\.text) }

  /// Messages, gaps, departures and undelivered reports, as short strings in order.
  package var story: [String] {
    events.compactMap { event in
      switch event {
      case .gap(let member): "gap \(member.record.name.text)"
      case .left(let member, let reason): "\(member.record.name.text) \(reason)"
      case .undelivered(let member, let count): "\(count) undelivered to \(member.record.name.text)"
      case .notKept(let count, _): "\(count) not kept"
      case .forbidden(let count, _): "\(count) forbidden"
      default: event.text
      }
    }
  }

  /// The names in the roster, sorted.
  package var names: [String] { view.values.map(\.record.name.text).sorted() }

  package func info(of other: SimSeat) -> [String: String]? {
    view[other.life]?.record.info.info.pairs
  }
}

extension SimSeat: CustomStringConvertible {
  package var description: String { "\(life.short) in \(session.name)" }
}

extension Life {
  var short: String { "\(peer.description.prefix(4)).\(number % 1000)" }
}

extension Event {
  /// For a trace.
  var summary: String {
    switch self {
    case .joined(let member), .changed(let member):
      "\(member.record.life.short) in \(member.mesh?.description ?? "no mesh")"
        + (member.record.isAway ? ", away" : "")
    case .left(let member, let reason): "\(member.record.life.short) go: \(reason)"
    case .gap(let member): "a gap from \(member.record.life.short)"
    case .undelivered(let member, let count): "\(count) undelivered to \(member.record.life.short)"
    case .message(let member, _, let bytes, _):
      "\(String(decoding: bytes.prefix { $0 != 32 }, as: UTF8.self)) from \(member.record.life.short)"
    default: "\(self)"
    }
  }

  package var text: String? {
    guard case .message(_, _, let bytes, _) = self else { return nil }
    return bytes.text
  }
}
