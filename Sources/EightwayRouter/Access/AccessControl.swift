import EightwayWire

/// The one place that says what a peer may do: by its pass, its role, and the sanctions on it.
final class AccessControl {
  typealias Sighting = (name: DisplayName, pass: PassID?, session: Label)

  private struct Holder: Hashable {
    let service: ServiceType
    let subject: Subject
  }

  var sanctions = Sanctions()
  /// Why the sanctions could not be saved, if the last try failed.
  var saveProblem: String?
  private(set) var nextExpiryCheck = Instant.never

  private let context: Context
  private var limiters: [Holder: RateLimiter] = [:]
  private var limited: [Peer: Holder] = [:]
  /// What those who have gone had used, or leaving would be a way round a rate.
  private var spent = BoundedMap<Holder, Throttle>(capacity: 32_768)
  /// Who had each peer ID lately, so that one who has just left can still be banned.
  private var lastSeen = BoundedMap<Holder, Sighting>(capacity: 8192)
  /// The peers whose passes expire, and a time before which none does.
  private var expiring = BoundedMap<Peer, Int>(capacity: .max)
  private var earliestExpiry = Int.max
  private var hasSaidClockIsWrong = false

  init(context: Context) { self.context = context }

  var problems: [String] {
    [
      clockProblem,
      sanctions.hasOverflowed
        ? "other boxes have more bans and mutes than this one takes; lift some" : nil,
      saveProblem.map { "bans and mutes are not being saved: \($0)" },
    ].compactMap { $0 }
  }

  // MARK: Rights

  /// Throws if the peer may not be in the service at all.
  func check(_ peer: Peer) throws(Failure) -> ServicePolicy {
    try peer.grant.check(for: peer.service, under: context.policy, date: context.date)
  }

  /// Throws if it may not be in that session. Nil stands for no limits.
  func rights(of peer: Peer, in session: Label) throws(Failure) -> Rights? {
    let (service, pass) = (try check(peer), peer.grant.pass)
    guard !service.roles.isEmpty else { return nil }
    var rights = pass.flatMap { service.roles[$0.role] } ?? Rights()
    if let pass {
      (rights.role, rights.name, rights.sessions) = (pass.role, pass.name, pass.sessions)
      guard !session.isReserved || rights.mayMeetPrivately else {
        throw rights.refusal("use private sessions")
      }
      guard session.isReserved || pass.allows(session) else {
        let allowed = pass.sessions.map(\.description.quoted).joined(separator: ", ")
        throw Failure(
          .forbidden, "\(pass.title) is for \(allowed), and not for \(session.description.quoted)")
      }
    }
    let standing = self.standing(on: peer)
    for sanction in standing where Self.applies(sanction, among: standing, to: pass, in: session) {
      guard sanction.key.kind == .mute else {
        throw Failure(
          .banned,
          "\(sanction.moderator.text.quoted) has banned \(peer.name.text.quoted) from \(peer.service)/\(sanction.key.sessions)"
        )
      }
      rights.mute()
    }
    return rights == Rights() ? nil : rights
  }

  /// Nil if its role has no rate. All who hold one pass with a name on it share one.
  func limiter(for peer: Peer, at rates: Rates) -> RateLimiter? {
    guard rates.isLimited, let pass = peer.grant.pass else { return nil }
    let holder = Holder(
      service: peer.service, subject: pass.name == nil ? .peer(peer.run.id) : .pass(pass.id))
    releaseLimiter(of: peer)
    let limiter = limiters[holder] ?? RateLimiter(spent.remove(holder))
    limiter.rates = rates
    limiter.users += 1
    (limiters[holder], limited[peer]) = (limiter, holder)
    return limiter
  }

  private func releaseLimiter(of peer: Peer) {
    guard let holder = limited.removeValue(forKey: peer), let limiter = limiters[holder] else {
      return
    }
    limiter.users -= 1
    guard limiter.users == 0 else { return }
    limiters[holder] = nil
    spent.insert(limiter.throttle, for: holder)
  }

  // MARK: Sanctions

  func standing(on peer: Peer) -> [Sanction] {
    let subjects = [Subject.peer(peer.run.id)] + (peer.grant.pass.map { [.pass($0.id)] } ?? [])
    return subjects.flatMap { sanctions.on($0, in: peer.service) }.filter { !$0.isLifted }
  }

  /// Private sessions belong to no moderator. They close to a peer once all its other sessions have.
  private static func applies(
    _ sanction: Sanction, among all: [Sanction], to pass: PassClaims?, in session: Label
  ) -> Bool {
    guard session.isReserved else { return sanction.key.sessions.matches(session) }
    let alike = all.filter { $0.key.kind == sanction.key.kind }.map(\.key.sessions)
    return pass?.sessions.allSatisfy { own in alike.contains { $0.covers(own) } }
      ?? sanction.key.sessions.isEverything
  }

  // MARK: Who is who

  func saw(_ record: MemberRecord) {
    guard record.fields.role != nil, !record.session.name.isReserved else { return }
    let holder = Holder(service: record.session.service, subject: .peer(record.life.peer))
    // Joining again with the same ID and a pass that has no name must not shake off a ban.
    guard record.fields.pass != nil || lastSeen[holder]?.pass == nil else { return }
    lastSeen.insert((record.name, record.fields.pass, record.session.name), for: holder)
  }

  func lastSeen(_ id: NodeID, in service: ServiceType) -> Sighting? {
    lastSeen[Holder(service: service, subject: .peer(id))]
  }

  /// Those with a name on their pass.
  func verifiedSightings(in service: ServiceType) -> [Sighting] {
    lastSeen.all.filter { $0.key.service == service && $0.value.pass != nil }.map(\.value)
  }

  // MARK: Expiry

  func watch(_ peer: Peer) {
    guard let expiry = peer.grant.pass?.expiry else { return }
    expiring.insert(expiry, for: peer)
    (earliestExpiry, nextExpiryCheck) = (
      min(earliestExpiry, expiry), min(nextExpiryCheck, context.now + .seconds(1))
    )
    guard let problem = clockProblem, !exchange(&hasSaidClockIsWrong, with: true) else { return }
    context.notices.append(.accessProblem(problem))
  }

  func forget(_ peer: Peer) {
    expiring.remove(peer)
    releaseLimiter(of: peer)
  }

  /// The date is read each second, since it may be set at any time.
  func takeExpired() -> [Peer] {
    nextExpiryCheck = expiring.count > 0 ? context.now + .seconds(1) : .never
    guard case let now = context.date() / 1000, now >= earliestExpiry else { return [] }
    let all = expiring.all
    earliestExpiry = all.lazy.map(\.value).filter { $0 > now }.min() ?? .max
    return all.filter { $0.value <= now }.map(\.key)
  }

  private var clockProblem: String? {
    guard !context.policy.moderated.isEmpty, case let date = context.date(), !date.isPlausibleDate
    else { return nil }
    return
      "the box's clock says \((date / 1000).asDate), so it cannot tell when passes expire; set it"
  }
}

/// The relay's account of one holder's rates.
final class RateLimiter {
  var rates = Rates()
  fileprivate var users = 0
  fileprivate var throttle: Throttle

  init(_ throttle: Throttle?) { self.throttle = throttle ?? Throttle(burst: .seconds(2)) }

  /// Counts them and returns nil, or returns when there will be room for them.
  func take(messages: Int, bytes: Int, waitingSince since: Instant, now: Instant) -> Instant? {
    let release = throttle.release(of: messages, since: since, at: rates)
    guard release <= now else { return release }
    throttle.charge(messages: messages, bytes: bytes, since: since, at: rates)
    return nil
  }
}
