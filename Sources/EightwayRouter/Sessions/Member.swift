import EightwayWire

/// One life: a peer in its seat.
final class Member {
  let life: Life
  let peer: Peer
  let session: Session
  let mesh: Label
  /// Its place on its connection; nil while it has none.
  var slot: Slot?
  /// Made when it first sends, so a listener costs nothing.
  var origin: Origin?
  var isAway = false
  var graceTimer: Timer?
  private var announced: MemberRecord?

  init(life: Life, peer: Peer, session: Session, mesh: Label) {
    self.life = life
    self.peer = peer
    self.session = session
    self.mesh = mesh
  }

  var record: MemberRecord {
    MemberRecord(
      life: life, name: peer.name, session: session.id, mesh: mesh, isAway: isAway, info: peer.info)
  }

  func reach(to other: Member) -> Reach {
    guard other.life.peer != life.peer else { return .nothing }
    if other.session === session { return .everything }
    return session.reach(from: mesh, to: other.session.id, other.mesh)
  }

  func knows(_ other: Member) -> Bool {
    reach(to: other) != .nothing || other.reach(to: self) != .nothing
  }

  /// Everyone that it can hear or be heard by.
  var roster: [Member] {
    (session.members + session.neighbours.flatMap(\.members)).filter(knows)
  }

  /// Tells its roster of its record, if that has changed.
  func announce() {
    let record = record
    guard record != announced else { return }
    announced = record
    for other in roster {
      other.slot?.send { .member(slot: $0, reach: other.reach(to: self), record: record) }
    }
  }

  /// How far `other` has acknowledged this member's batches, as far as this relay has seen.
  func acked(by other: Life) -> Int { origin?.track(of: other)?.acked ?? 0 }
}
