import EightwayWire

/// Who wins a seat or an identity. Each answer depends on a set of members and not on its order.
enum Precedence {
  /// A claim's place in the line for a mesh. The lowest are seated.
  struct SeatOrder: Comparable {
    let stamp: Int
    let life: Life

    init(_ member: Member) { (stamp, life) = (member.claim.stamp, member.life) }

    static func < (lhs: SeatOrder, rhs: SeatOrder) -> Bool {
      (lhs.stamp, lhs.life) < (rhs.stamp, rhs.life)
    }
  }

  /// The one that stays, of several lives of one ID in a session.
  ///
  /// First those go that are known to be older: by the peer's own count, and then by their births.
  /// A life that returned to a relay which did not know it has no birth, so among the rest it is
  /// a guess. That falls on the one seen last, and then on the one that has a birth.
  ///
  /// Who was seen last is the one thing here that is this relay's own knowledge. It matters only
  /// while all are away, and keeps a short outage from handing the ID back to a life that has lost.
  static func latest(of lives: [Member]) -> Life? {
    guard lives.count > 1 else { return lives.first?.life }
    let generations = lives.map(\.claim.record.fields.generation)
    let newest = Dictionary(
      generations.compactMap { $0.map { ($0.lineage, $0.number) } }, uniquingKeysWith: max)
    let current = zip(lives, generations).filter {
      $1.map { newest[$0.lineage] == $0.number } ?? true
    }
    .map(\.0)
    let lastBirth = current.map(\.claim.birth).max()
    func rank(_ life: Member) -> (Instant, Int, UInt64) {
      (life.lastPresent, life.claim.birth, life.life.number)
    }
    return current.filter { $0.claim.birth == 0 || $0.claim.birth == lastBirth }
      .max { rank($0) < rank($1) }?.life
  }
}
