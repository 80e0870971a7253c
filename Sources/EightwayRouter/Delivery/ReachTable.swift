import EightwayWire

/// The lists of topics that one sender's tracks are limited to, so that a track needs only a number.
struct ReachTable {
  typealias Index = UInt16

  static let everything: Index = 0

  /// The entry for an index is the one before it. One with no users is free.
  private var entries: [(reach: Reach, users: Int)] = []

  subscript(index: Index) -> Reach {
    index == Self.everything
      ? .everything : index == .max ? .nothing : entries[Int(index) - 1].reach
  }

  func allows(_ topic: Topic, by index: Index) -> Bool {
    index == Self.everything || self[index].allows(topic)
  }

  /// The last index stands for nothing, which is safe if a sender should ever use up the others.
  mutating func retain(_ reach: Reach) -> Index {
    guard reach != .everything else { return Self.everything }
    let place =
      entries.lastIndex { $0.reach == reach } ?? entries.firstIndex { $0.users == 0 }
      ?? entries.count
    guard place + 1 < Index.max else { return .max }
    if place == entries.count { entries.append((reach, 0)) }
    entries[place] = (reach, entries[place].users + 1)
    return Index(place + 1)
  }

  mutating func release(_ index: Index) {
    if index != Self.everything, index != .max { entries[Int(index) - 1].users -= 1 }
  }
}
