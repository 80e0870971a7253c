import EightwayWire

/// Info learned on discovery, waiting for its peer. An entry outlasts the connection that it
/// served, since the peer may come again while nothing announces it anew.
struct PendingInfo {
  struct Key: Hashable {
    let service: ServiceType
    let id: NodeID
  }

  static let capacity = 4096
  /// Discovery repeats live adverts well within this, so only withdrawn ones run out.
  static let lifetime = Interval.seconds(300)

  private var entries = BoundedMap<Key, (info: VersionedInfo, expiry: Instant)>(capacity: capacity)

  var count: Int { entries.count }
  var nextExpiry: Instant? { entries.oldest?.value.expiry }

  subscript(key: Key) -> VersionedInfo? { entries[key]?.info }

  /// Returns whether the oldest entry was evicted to make room.
  mutating func learn(_ info: VersionedInfo, of key: Key, now: Instant) -> Bool {
    // An older version must not keep a newer one alive, or a peer that starts counting anew
    // would be stuck with the info of its last run.
    if let held = self[key], held.merged(with: info) != info { return false }
    return entries.insert((info, now + Self.lifetime), for: key) != nil
  }

  /// Returns how many entries ran out.
  mutating func expire(through now: Instant) -> Int {
    let before = count
    while let oldest = entries.oldest, oldest.value.expiry <= now { entries.remove(oldest.key) }
    return before - count
  }
}
