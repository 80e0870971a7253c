import EightwayWire

/// Who else on the backbone has a service in common with this relay. It does no I/O.
///
/// Each service has a subject, so a relay hears only of those that concern it, however large the
/// fleet. Subjects are made from the link key, and show the broker no service's name.
///
/// Everyone hears each announcement, so a fleet that has settled makes one a second in all.
package struct Fleet {
  package static let interval = Interval.seconds(5)
  /// For one that is neither linked nor heard.
  private static let lifetime = Interval.seconds(16)

  /// Random for each run. It says only where to send: the link's handshake says who is there.
  package let address: UInt64
  package let subjects: [String]
  private var expiries: [UInt64: Instant] = [:]
  private var hasNews = false
  /// While nothing changes.
  private var nextAnnouncement = Instant.zero

  package init(
    address: UInt64, services: Set<ServiceType>, keys: [SharedKey],
    using cryptography: any Cryptography
  ) {
    self.address = address
    subjects = keys.flatMap { key in
      services.map { "eightway.at." + key.tag(for: "backbone \($0)", using: cryptography).hex }
    }.sorted()
  }

  package static func inbox(of address: UInt64) -> String {
    "eightway.to." + String(address, radix: 16)
  }

  package var count: Int { expiries.count }

  /// Of each pair, the lower address dials.
  package var partners: [UInt64] { expiries.keys.filter { $0 > address }.sorted() }

  /// Returns whether it is new, and so should be told of this relay at once.
  package mutating func heard(of other: UInt64, now: Instant) -> Bool {
    guard other != address, expiries[other] != nil || count < Limits.leafLinks else { return false }
    let isNew = expiries.updateValue(now + Self.lifetime, forKey: other) == nil
    hasNews = hasNews || isNew
    return isNew
  }

  /// Returns whether it was known.
  package mutating func forget(_ other: UInt64) -> Bool {
    expiries.removeValue(forKey: other) != nil
  }

  /// Call it at each `interval`. It forgets those that have gone, and returns whether to announce.
  ///
  /// News may mean that a split has healed, and a relay with no link may be about to forget this one.
  package mutating func review(
    linked: Set<UInt64>, now: Instant, using random: inout some RandomNumberGenerator
  ) -> Bool {
    for other in linked where expiries[other] != nil { expiries[other] = now + Self.lifetime }
    let isSettled = !exchange(&hasNews, with: false) && expiries.keys.allSatisfy(linked.contains)
    expiries = expiries.filter { $0.value > now }
    guard !isSettled || now >= nextAnnouncement else { return false }
    nextAnnouncement = now + .milliseconds(.random(in: 0...2000 * count, using: &random))
    return true
  }
}
