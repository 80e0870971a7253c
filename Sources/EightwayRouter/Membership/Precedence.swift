import EightwayWire

/// Who wins a seat or an identity. Each answer depends on the set of claims and not on their
/// order, so relays that hold the same claims agree.
enum Precedence {
  /// A claim's place in the line for a mesh. The lowest are seated.
  struct SeatOrder: Comparable {
    let stamp: Int
    let life: Life

    init(_ member: Member) { (stamp, life) = (member.claim.stamp, member.life) }

    static func < (lhs: SeatOrder, rhs: SeatOrder) -> Bool {
      (lhs.stamp, lhs.life.peer, lhs.life.number) < (rhs.stamp, rhs.life.peer, rhs.life.number)
    }
  }

  /// The one that stays, of several lives of one ID in a session.
  ///
  /// First those go that are known to be older: by the peer's own count, and then by their births.
  /// A life that returned to a relay which did not know it has no birth, so among the rest it is
  /// a guess. That falls on the one seen last, and then on the one that has a birth.
  static func latest(of lives: [Member]) -> Life? {
    guard lives.count > 1 else { return lives.first?.life }
    let current = lives.filter { life in
      !lives.contains { life.claim.record.precedes($0.claim.record) }
    }
    let lastBirth = current.map(\.claim.birth).max()
    func rank(_ life: Member) -> (Instant, Int, UInt64) {
      (life.lastPresent, life.claim.birth, life.life.number)
    }
    return current.filter { $0.claim.birth == 0 || $0.claim.birth == lastBirth }
      .max { rank($0) < rank($1) }?.life
  }
}
