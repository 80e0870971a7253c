import EightwayWire

/// A mesh, named in full.
package struct Place: Hashable {
  package let session: SessionID
  package let mesh: Label
}

extension Place {
  /// Nil for a member that has no seat.
  init?(of record: MemberRecord) {
    guard let mesh = record.seat else { return nil }
    self.init(session: record.session, mesh: mesh)
  }
}

/// How many are seen in each mesh.
struct Occupancy {
  private var counts: [Place: Int] = [:]

  subscript(place: Place) -> Int { counts[place] ?? 0 }

  mutating func move(from old: Place?, to new: Place?) {
    guard old != new else { return }
    if let old { counts[old, default: 0] -= 1 }
    if let new { counts[new, default: 0] += 1 }
  }
}

/// Two lives, in order.
struct Pair: Hashable {
  let from: Life
  let to: Life

  var reversed: Pair { Pair(from: to, to: from) }
}
