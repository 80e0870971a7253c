import EightwayWire

/// Who else on the backbone has a service in common with this relay. It does no I/O.
///
/// Each service has a subject, so a relay hears only of those that concern it, however large the
/// fleet. Subjects are made from the link key, and show the broker no service's name.
///
/// Everyone hears each announcement, so once a fleet has settled, a relay makes one only on a
/// subject where it has heard none for a while. That is enough to find a fleet that was split off.
package struct Fleet {
  package static let interval = Interval.seconds(5)
  /// For one that is neither linked nor heard.
  private static let lifetime = Interval.seconds(16)

  /// Random for each run. It says only where to send: the link's handshake says who is there.
  package let address: UInt64
  package let subjects: [String]
  private var expiries: [UInt64: Instant] = [:]
  private var hasNews = false
  /// By the numbers of its subjects.
  private var lastAnnounced: [UInt64: Instant] = [:]

  package init(
    address: UInt64, services: Set<ServiceType>, keys: [SharedKey],
    using cryptography: any Cryptography
  ) {
    self.address = address
    subjects = keys.flatMap { key in
      services.map { "eightway.at." + key.tag(for: "backbone \($0)", using: cryptography).hex }
    }.sorted()
    for subject in subjects { lastAnnounced[Self.number(of: subject)] = .zero }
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

  /// Notes that another relay has announced itself on the subject that has this number.
  package mutating func heard(on number: UInt64, now: Instant) {
    lastAnnounced[number] = lastAnnounced[number].map { _ in now }
  }

  /// Call it at each `interval`. It forgets those that have gone, and returns where to announce.
  ///
  /// News may mean that a split has healed, and a relay with no link may be about to forget this one.
  package mutating func review(linked: Set<UInt64>, now: Instant) -> [String] {
    for other in linked where expiries[other] != nil { expiries[other] = now + Self.lifetime }
    let isSettled = !exchange(&hasNews, with: false) && expiries.keys.allSatisfy(linked.contains)
    expiries = expiries.filter { $0.value > now }
    return subjects.filter { subject in
      !isSettled || now >= lastAnnounced[Self.number(of: subject), default: .zero] + Self.interval
    }
  }

  /// An announcement carries it, so that nothing but the message need reach the loop.
  package static func number(of subject: String) -> UInt64 {
    UInt64(subject.suffix(16), radix: 16) ?? 0
  }
}
