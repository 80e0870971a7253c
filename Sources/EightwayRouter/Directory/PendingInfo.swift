import EightwayWire

/// Info learned on discovery, waiting for its peer. An entry outlasts the connection that it
/// served, since the peer may come again while nothing announces it anew.
struct PendingInfo {
  struct Key: Hashable {
    let service: ServiceType
    let id: NodeID
  }

  struct Entry {
    let key: Key
    let info: VersionedInfo
    /// Only for operators to read.
    let name: DisplayName?
    /// The relay that passed it on, if this one did not see it itself.
    var source: RelayRunID?
    let expiry: Instant
  }

  static let capacity = 4096
  /// The most that an entry takes.
  static let entryCost = 2 << 10
  /// Discovery repeats live adverts well within this, so only withdrawn ones run out.
  static let lifetime = Interval.seconds(300)

  private var entries = BoundedMap<Key, Entry>(capacity: .max)

  /// It is asked for in every turn, and so is kept at hand.
  private(set) var nextExpiry = Instant.never

  var count: Int { entries.count }

  subscript(key: Key) -> VersionedInfo? { entries[key]?.info }

  /// Oldest first.
  var all: [Entry] { entries.values }

  /// Whether `info` would change an entry, or renew one that is past its first 100 seconds.
  func isNews(_ info: VersionedInfo, of key: Key, now: Instant) -> Bool {
    guard let held = entries[key] else { return true }
    guard held.info.merged(with: info) == info else { return false }
    return held.info != info || held.expiry < now + .seconds(200)
  }

  mutating func learn(
    _ info: VersionedInfo, of key: Key, name: DisplayName?, from source: RelayRunID?, now: Instant
  ) {
    // An older version must not keep a newer one alive, or a peer that starts counting anew
    // would be stuck with the info of its last run.
    if let held = self[key], held.merged(with: info) != info { return }
    let entry = Entry(
      key: key, info: info, name: name ?? entries[key]?.name, source: source,
      expiry: now + Self.lifetime)
    entries.insert(entry, for: key)
    nextExpiry = entries.oldest?.value.expiry ?? .never
  }

  /// Returns how many of the oldest had to go.
  mutating func trim(to most: Int) -> Int {
    let before = count
    while count > most, let oldest = entries.oldest { entries.remove(oldest.key) }
    nextExpiry = entries.oldest?.value.expiry ?? .never
    return before - count
  }

  /// Returns how many entries ran out.
  mutating func expire(through now: Instant) -> Int {
    guard nextExpiry <= now else { return 0 }
    defer { nextExpiry = entries.oldest?.value.expiry ?? .never }
    let before = count
    while let oldest = entries.oldest, oldest.value.expiry <= now { entries.remove(oldest.key) }
    return before - count
  }
}
