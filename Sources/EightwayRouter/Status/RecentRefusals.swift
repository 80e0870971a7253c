import EightwayWire

/// The latest refusals. A client that keeps trying takes one place, and a host a quarter of them.
struct RecentRefusals {
  private struct Key: Hashable {
    let host: Substring
    let failure: Failure
  }

  private var entries = BoundedMap<Key, StatusSnapshot.Refusal>(capacity: 32)

  /// The latest first.
  var all: [StatusSnapshot.Refusal] { entries.values.reversed() }

  mutating func add(_ failure: Failure, from address: String, date: Int) {
    let key = Key(
      host: address[..<(address.lastIndex(of: ":") ?? address.endIndex)], failure: failure)
    let own = entries.all.map(\.key).filter { $0.host == key.host && $0 != key }
    if own.count >= 8 { entries.remove(own[0]) }
    entries.insert(
      StatusSnapshot.Refusal(
        time: date, address: address, reason: failure.reason.description, message: failure.message,
        count: (entries[key]?.count ?? 0) + 1), for: key)
  }
}
