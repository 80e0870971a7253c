import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// Checks the promises against what the simulated apps send and see. It works out who should get
/// what by its own rules, and shares no code with the router.
package final class Audit {
  package private(set) var failures: [String] = []
  /// How often each kind of event was seen, to show that a run exercised it.
  package private(set) var tally: [String: Int] = [:]
  package var meshSize = 8
  /// Whether a merge can be refused for its size.
  package var isCapped = false

  package private(set) lazy var messages = MessageAudit(self)
  private(set) lazy var invitations = InvitationAudit(self)
  private(set) lazy var transfers = TransferAudit(self)
  private(set) lazy var keeping = KeepingAudit(self)
  package private(set) lazy var access = AccessAudit(self)
  /// Those of which the first was told that something to or from the second may have been missed.
  private(set) var warned: Set<Pair> = []
  /// Of those, the ones where the first saw the second leave.
  private(set) var parted: Set<Pair> = []
  /// Of those, the ones in a private session where the second had never heard of the first, and so
  /// could not let it back in.
  private(set) var unintroduced: Set<Pair> = []

  /// Tells it what the boxes keep.
  package func expect(_ policy: KeepPolicy?) {
    guard let policy else { return }
    keeping.topics = policy.topics
    keeping.lifetime = policy.lifetime < .seconds(3600) ? policy.lifetime : nil
    keeping.expires = keeping.lifetime != nil || policy.size < KeepPolicy().size
  }

  package func fail(_ message: String) { failures.append(message) }

  func count(_ kind: String) { tally[kind, default: 0] += 1 }

  /// Promise 3: nothing from a peer comes before its introduction.
  func note(_ kind: String, about member: MemberSnapshot, at seat: SimSeat) {
    count(kind)
    if seat.view[member.record.life] == nil { fail("\(kind) came before its peer was introduced") }
  }

  func willSee(_ event: Event, at seat: SimSeat) {
    access.willSee(event, at: seat)
    switch event {
    case .joined(let member):
      count("joined")
      let life = member.record.life
      if seat.view[life] != nil { fail("joined came twice") }
      if seat.checksTrust, seat.verdicts[life] == nil { fail("a peer was let in unasked") }
      if seat.session.name.isPrivate { invitations.checkMayMeet(seat.life, life) }
    case .changed(let member):
      note(member.record.isSeated ? "changed" : "unseated", about: member, at: seat)
      if let old = seat.view[member.record.life]?.record.info,
        old.merged(with: member.record.info) != member.record.info
      {
        fail("info went back to an older version")
      }
    case .gap(let member):
      warn("gap", about: member, at: seat)
    case .left(let member, let reason):
      warn("left \(reason)", about: member, at: seat)
      let pair = Pair(from: seat.life, to: member.record.life)
      parted.insert(pair)
      if reason == .timeout, seat.session.name.isPrivate, !parted.contains(pair.reversed),
        let other = seat.peer.world.everyPeer.flatMap(\.seats).first(where: { $0.life == pair.to }),
        other.view[seat.life] == nil
      {
        unintroduced.insert(pair)
      }
    case .undelivered(let member, let count):
      note("undelivered", about: member, at: seat)
      warned.insert(Pair(from: seat.life, to: member.record.life))
      messages.undelivered(count, between: Pair(from: seat.life, to: member.record.life))
    case .message(let member, let topic, let bytes, let place):
      note("message", about: member, at: seat)
      guard let number = Int(String(decoding: bytes.prefix { $0 != 32 }, as: UTF8.self)) else {
        return
      }
      keeping.sawLive(number, from: member.record.life, place: place, at: seat)
      messages.read(number, topic: topic, between: Pair(from: member.record.life, to: seat.life))
    case .notKept:
      count("not kept")
    case .forbidden:
      count("forbidden")
    case .seated where seat.mesh != nil:
      count("moved")
    case .seated, .disconnected, .reconnected, .connecting, .notConnected, .offered, .invited,
      .rights:
      break
    }
  }

  /// Promise 1.
  func check(_ count: Int, in place: Place) {
    if count > meshSize { fail("\(count) peers are seen in \(place.session)/\(place.mesh)") }
  }

  func checkMeshes(at relay: SimRelay) {
    guard let members = relay.router?.members, members.count > meshSize else { return }
    var occupancy = Occupancy()
    for case let place? in members.lazy.map(Place.init(of:)) {
      occupancy.move(from: nil, to: place)
      check(occupancy[place], in: place)
    }
  }

  private func warn(_ kind: String, about member: MemberSnapshot, at seat: SimSeat) {
    note(kind, about: member, at: seat)
    warned.insert(Pair(from: seat.life, to: member.record.life))
    messages.warn(Pair(from: member.record.life, to: seat.life))
  }
}

extension SimSeat {
  /// Whether either app has turned the other down.
  func isAtOdds(with other: SimSeat) -> Bool {
    verdicts[other.life] == false || other.verdicts[life] == false
  }
}
