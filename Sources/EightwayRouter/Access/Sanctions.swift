import EightwayWire

/// Every ban and mute that this box knows, and those that were lifted. Boxes merge theirs in any
/// order, and end with the same.
struct Sanctions {
  private typealias Table = BoundedMap<Subject, [Sanction]>

  private var tables: [ServiceType: Table] = [:]
  private var counts: [ServiceType: Int] = [:]
  /// It rises with each change.
  private(set) var edition = 0
  /// Whether it has had no room for one from another box.
  private(set) var hasOverflowed = false

  var services: [ServiceType] { tables.keys.sorted { $0.description < $1.description } }

  func on(_ subject: Subject, in service: ServiceType) -> [Sanction] {
    tables[service]?[subject] ?? []
  }

  subscript(key: Sanction.Key, in service: ServiceType) -> Sanction? {
    on(key.subject, in: service).first { $0.key == key }
  }

  /// The subject that was least lately acted on first.
  func all(in service: ServiceType) -> [Sanction] {
    Array((tables[service]?.values ?? []).joined())
  }

  /// Returns those that are news.
  mutating func merge(_ list: [Sanction], in service: ServiceType) -> [Sanction] {
    let news = list.filter { sanction in
      let old = self[sanction.key, in: service]
      guard old.map(sanction.supersedes) ?? hasRoom(for: sanction, in: service) else {
        return false
      }
      let others = on(sanction.key.subject, in: service).filter { $0.key != sanction.key }
      tables[service, default: Table(capacity: .max)].insert(
        others + [sanction], for: sanction.key.subject)
      if old == nil { counts[service, default: 0] += 1 }
      return true
    }
    if !news.isEmpty { edition += 1 }
    return news
  }

  /// A full table takes no news of what it has forgotten, or boxes would pass that round for ever.
  private mutating func hasRoom(for sanction: Sanction, in service: ServiceType) -> Bool {
    guard !sanction.isLifted else { return counts[service, default: 0] < Limits.sanctions }
    if counts[service, default: 0] >= 2 * Limits.sanctions { _ = makeRoom(for: 0, in: service) }
    hasOverflowed = hasOverflowed || counts[service, default: 0] >= 2 * Limits.sanctions
    return counts[service, default: 0] < 2 * Limits.sanctions
  }

  /// It forgets the subjects whose sanctions were lifted longest ago.
  mutating func makeRoom(for count: Int, in service: ServiceType) -> Bool {
    var isFull: Bool { counts[service, default: 0] + count > Limits.sanctions }
    for (subject, list) in isFull ? tables[service]?.all ?? [] : []
    where isFull && list.allSatisfy(\.isLifted) {
      tables[service]?.remove(subject)
      counts[service, default: 0] -= list.count
    }
    return !isFull
  }
}
