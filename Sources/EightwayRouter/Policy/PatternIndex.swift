import EightwayWire

/// Finds the ends of bridges that match a session, without trying each. They are filed under the
/// text before their first star.
struct PatternIndex {
  private struct Key: Hashable {
    let service: ServiceType
    let prefix: Substring
  }

  private var ends: [Key: [(number: Int, end: Bridge.End)]] = [:]
  /// How many prefixes there are of each length, in characters.
  private var lengths: [Int: Int] = [:]

  mutating func add(_ end: Bridge.End, number: Int) {
    ends[Self.key(end), default: []].append((number, end))
    lengths[end.sessionPrefix.count, default: 0] += 1
  }

  mutating func remove(_ end: Bridge.End, number: Int) {
    let (key, length) = (Self.key(end), end.sessionPrefix.count)
    ends[key]?.removeAll { $0.number == number }
    if ends[key]?.isEmpty == true { ends[key] = nil }
    lengths[length, default: 1] -= 1
    if lengths[length] == 0 { lengths[length] = nil }
  }

  /// Ascending.
  func numbers(matching id: SessionID) -> [Int] {
    guard !ends.isEmpty else { return [] }
    let (name, count) = (id.name.description, id.name.description.count)
    var numbers: [Int] = []
    for length in lengths.keys where length <= count {
      for (number, end) in ends[Key(service: id.service, prefix: name.prefix(length))] ?? []
      where end.matches(id) {
        numbers.append(number)
      }
    }
    return numbers.sorted()
  }

  private static func key(_ end: Bridge.End) -> Key {
    Key(service: end.service, prefix: end.sessionPrefix[...])
  }
}
