import EightwayPlatform
import EightwayWire

/// The relays that a client could use, and when to try which. It does no I/O.
///
/// Of given addresses the first is best. Of discovered relays a daemon is better than one inside an
/// app, and then the lowest ID, and then the lowest name: boxes from one image have the same ID.
/// A client moves to a better one that is not linked to its own, so that all peers end up together.
struct Candidates {
  private struct Candidate {
    let address: Address
    var id: NodeID?
    /// That of its advert, in UTF-8.
    var name: [UInt8]?
    /// The sightings that vouch for it.
    var keys: Set<String> = []
    var failures = 0
    var nextTry = Instant.zero
    var isDialling = false
    var problem: Failure?
    var hasRefused = false
    /// Since the client was last without a relay.
    var laterRefusals = 0
    /// Named by a relay that was stopping, and neither given nor discovered.
    var isSuggestion = false
    /// On this machine, and tried in case a relay is there.
    var isGuess = false
    var isHosted = false

    var rank: (Int, NodeID) { (isHosted ? 1 : 0, id ?? NodeID(high: .max, low: .max)) }
    var isExpected: Bool { !isSuggestion && !isGuess }
  }

  /// How long an attempt runs alone before the next starts beside it.
  static let stagger = Interval.milliseconds(500)
  /// Adverts come in a burst; this lets it end before the best is picked.
  static let settling = Interval.milliseconds(200)
  /// How long to look for another relay when all that were found have refused.
  static let lastLook = Interval.seconds(2)
  /// While other relays are merely down, one that refused is asked again: its config may change.
  private static let secondChance = Interval.seconds(10)
  /// Likewise, while the client has a worse one. It doubles, since a crowd may be asking.
  private static let laterChance = Interval.seconds(20)
  /// Asking again would only take the seat from another copy of this peer, or pester the relay.
  private static let finalReasons: [EightwayWire.Reason] = [
    .superseded, .replaced, .kicked, .banned, .protocolError,
  ]
  private static let capacity = 256

  /// The relays that the present one can reach.
  var linked: [NodeID] = []
  /// Without one it dials rarely, and not never: a box's own Wi-Fi may not count as a network.
  var hasNetwork = true

  private let isDiscovering: Bool
  private let mayHost: Bool
  private var list: [Candidate]
  private var current: (address: Address, id: NodeID, since: Instant, isHosted: Bool)?
  /// Kept when its advert goes: a relay that restarts listens a second before it is seen again.
  private var lastUsed: Address?
  private var notBefore = Instant.zero
  private var lastRefusal = Instant.zero

  init(_ addresses: [Address], mayHost: Bool = false) {
    self.mayHost = mayHost
    isDiscovering = addresses.isEmpty
    list = []
    for address in addresses where index(of: address) == nil {
      list.append(Candidate(address: address))
    }
  }

  mutating func guess(_ address: Address, isHosted: Bool, id: NodeID? = nil) {
    list.removeAll { $0.address == address && !$0.isDialling }
    if index(of: address) == nil {
      list.append(Candidate(address: address, id: id, isGuess: true, isHosted: isHosted))
    }
    notBefore = .zero
  }

  mutating func dropGuesses() { list.removeAll { $0.isGuess && $0.keys.isEmpty } }

  mutating func startOver(stillDialling addresses: [Address]) {
    for index in list.indices {
      list[index].isDialling = addresses.contains(list[index].address)
      if !list[index].hasRefused { (list[index].failures, list[index].nextTry) = (0, .zero) }
    }
    dropUnadvertised(afterFailures: 0)
    notBefore = .zero
  }

  mutating func found(
    _ id: NodeID, named name: String = "", at address: Address, key: String, isHosted: Bool = false,
    now: Instant
  ) {
    if isEmpty { notBefore = now + Self.settling }
    guard !list.contains(where: { $0.address == address && $0.keys.contains(key) && $0.id == id })
    else { return }
    lost(key: key)
    let old = index(of: address).map { list.remove(at: $0) }
    list.append(
      Candidate(
        address: address, id: id, name: Array(name.utf8), keys: (old?.keys ?? []).union([key]),
        isDialling: old?.isDialling ?? false, isGuess: old?.isGuess ?? false, isHosted: isHosted))
    list.sort {
      if $0.rank != $1.rank { return $0.rank < $1.rank }
      if $0.name != $1.name { return ($0.name ?? []).lexicographicallyPrecedes($1.name ?? []) }
      // IPv4 first, since a link-local IPv6 address is the likeliest not to work.
      return $0.address.host.count < $1.address.host.count
    }
    if list.count > Self.capacity, let worst = list.lastIndex(where: { $0.address != lastUsed }) {
      list.remove(at: worst)
    }
  }

  mutating func lost(key: String) {
    for index in list.indices { list[index].keys.remove(key) }
    list.removeAll {
      $0.keys.isEmpty && $0.isExpected && $0.address != lastUsed && !$0.address.isAdvertName
    }
    dropUnadvertised(afterFailures: 0)
  }

  /// Takes the relays that the present one names as it stops. They rank below all others.
  mutating func suggest(_ addresses: [Address], beside resolvedHost: String? = nil) {
    guard let here = current?.address, !addresses.isEmpty else { return }
    list.removeAll { $0.isSuggestion && $0.address != here }
    let host = resolvedHost ?? here.host
    let reachable = addresses.compactMap { address -> Address? in
      // A neighbour on the relay's own host is on the host that this client dialled.
      if address.isLoopback { return Address(host: host, port: address.port) }
      guard address.isLinkLocal else { return address }
      // The relay's zone means nothing here, but the way to the relay may lead to its neighbour.
      return host.firstIndex(of: "%").map {
        Address(host: address.bareHost + host[$0...], port: address.port)
      }
    }
    for address in reachable where index(of: address) == nil {
      list.append(Candidate(address: address, isSuggestion: true))
    }
  }

  /// The address to dial now, if any.
  mutating func next(now: Instant) -> Address? {
    guard now >= notBefore, !isExhausted else { return nil }
    let ready = list.indices.filter { isWorthTrying(list[$0]) && list[$0].nextTry <= now }
    // Those that have not failed go first, so that dead ones cannot take every turn.
    guard let index = ready.min(by: { list[$0].nextTry < list[$1].nextTry }) else { return nil }
    list[index].isDialling = true
    notBefore = now + Self.stagger
    return list[index].address
  }

  var nextDeadline: Instant {
    if isExhausted { return isDiscovering ? lastRefusal + Self.lastLook : lastRefusal }
    return list.filter(isWorthTrying).map { max($0.nextTry, notBefore) }.min() ?? .never
  }

  /// Returns whether to use this relay, which has welcomed the client.
  mutating func welcomed(by id: NodeID, at address: Address, now: Instant) -> Bool {
    // An advert may have claimed another ID, and a given address has none until now.
    update(address) { ($0.id, $0.isDialling, $0.hasRefused, $0.problem) = (id, false, false, nil) }
    guard current == nil || index(of: address).map({ isWorthTrying(list[$0]) }) == true else {
      return false
    }
    current = (address, id, now, index(of: address).map { list[$0].isHosted } ?? false)
    lastUsed = address
    if index(of: address) == nil { list.append(Candidate(address: address, id: id)) }
    for index in list.indices {
      list[index].isDialling = false
      if list[index].hasRefused { list[index].nextTry = now + Self.laterChance }
    }
    if isDiscovering { list.removeAll { $0.keys.isEmpty && !$0.isGuess && $0.address != address } }
    return true
  }

  /// `jitter` is random, from 0 to 1.
  mutating func failed(_ address: Address, _ failure: Failure, jitter: Double, now: Instant) {
    // The wait stays under a second, so that when a relay is back, all of its peers are before a
    // sender's patience runs out.
    let isHopeless = !hasNetwork && !address.isLoopback && !address.isAdvertName
    update(address) {
      let wait =
        Double(isHopeless ? 20_000 : min(1000, 25 << min($0.failures, 16))) * (1 + jitter) / 2
      $0.nextTry = now + .milliseconds(Int(wait))
      $0.failures += 1
      $0.isDialling = false
      $0.problem = failure
      if $0.isGuess, $0.keys.isEmpty { $0.id = nil }
    }
    dropUnadvertised(afterFailures: 3)
    notBefore = now
  }

  /// The relay said no, which goes for all of its addresses.
  mutating func refused(at address: Address, by id: NodeID?, _ failure: Failure, now: Instant) {
    let name = index(of: address).flatMap { list[$0].name }
    for index in list.indices
    where list[index].address == address
      || (name != nil && list[index].name == name && list[index].id == id)
    {
      list[index].hasRefused = true
      list[index].problem = failure
      list[index].laterRefusals = current == nil ? 0 : min(5, list[index].laterRefusals + 1)
      list[index].nextTry =
        now
        + (current == nil ? Self.secondChance : Self.laterChance * (1 << list[index].laterRefusals))
    }
    update(address) { $0.isDialling = false }
    lastRefusal = now
    notBefore = now
  }

  mutating func disconnected(_ failure: Failure, mayRetry: Bool, jitter: Double, now: Instant) {
    guard let (address, id, since, _) = current.take() else { return }
    for index in list.indices {
      (list[index].nextTry, list[index].hasRefused) = (min(list[index].nextTry, now), false)
    }
    guard mayRetry else { return refused(at: address, by: id, failure, now: now) }
    // A relay that drops the client at once is still backed off from.
    let wasSteady = now - since > .seconds(5)
    if wasSteady { update(address) { $0.failures = 0 } }
    failed(address, failure, jitter: jitter, now: now)
    // It gets the first try, since the others who were cut off will be returning to it.
    if wasSteady { update(address) { $0.nextTry = Instant(milliseconds: -1) } }
  }

  /// Why there is no point in going on, once that is so.
  func refusal(now: Instant) -> Failure? { isExhausted && now >= nextDeadline ? problem : nil }

  /// The most telling of the things that have gone wrong.
  var problem: Failure? {
    guard
      let worst = list.first(where: \.hasRefused)
        ?? list.first(where: { $0.problem != nil && !$0.isGuess }),
      let failure = worst.problem
    else { return nil }
    return Failure(failure.reason, "relay \(worst.address): \(failure.message)")
  }

  /// Why a relay that was found is not in use, if it said.
  var lastingRefusal: Failure? { list.contains(where: \.hasRefused) ? problem : nil }

  var isEmpty: Bool { list.allSatisfy(\.isGuess) }
  var hasUnansweredDaemon: Bool {
    list.contains { $0.isExpected && !$0.isHosted && $0.problem == nil }
  }
  var isOnHostedRelay: Bool? { current?.isHosted }

  /// Whether no relay has answered, save to say that it has no such service. One that is busy or
  /// wants another key is no reason to start a second.
  var isDeserted: Bool {
    let absences: [EightwayWire.Reason] = [.unreachable, .timeout, .shutdown, .unknownService]
    return list.allSatisfy { $0.problem.map { absences.contains($0.reason) } ?? true }
  }

  private var isExhausted: Bool {
    current == nil && list.contains(where: \.hasRefused)
      && list.allSatisfy { $0.hasRefused || !$0.isExpected } && !(mayHost && isDeserted)
  }

  private func isWorthTrying(_ candidate: Candidate) -> Bool {
    guard !candidate.isDialling else { return false }
    guard let current else { return true }
    guard
      !Self.finalReasons.contains(where: { candidate.hasRefused && $0 == candidate.problem?.reason }
      )
    else { return false }
    // Another host on this machine may have a lower ID, which only dialling it can tell.
    if candidate.isGuess, candidate.id == nil, current.isHosted { return true }
    if let id = candidate.id, linked.contains(id) { return false }
    guard isDiscovering else {
      return index(of: candidate.address) ?? 0 < index(of: current.address) ?? 0
    }
    guard candidate.id == current.id else {
      return candidate.rank < (current.isHosted ? 1 : 0, current.id)
    }
    let ownName = index(of: current.address).flatMap { list[$0].name }
    return !candidate.keys.isEmpty
      && candidate.name?.lexicographicallyPrecedes(ownName ?? []) == true
  }

  /// A name leads nowhere without its advert. But one in use may only be out of sight, since a guest
  /// stops browsing over peer-to-peer Wi-Fi.
  private mutating func dropUnadvertised(afterFailures count: Int) {
    let inUse = current?.address
    list.removeAll {
      $0.address.isAdvertName && $0.keys.isEmpty && !$0.isDialling && $0.address != inUse
        && $0.failures >= count
    }
  }

  private func index(of address: Address) -> Int? { list.firstIndex { $0.address == address } }

  private mutating func update(_ address: Address, _ change: (inout Candidate) -> Void) {
    if let index = index(of: address) { change(&list[index]) }
  }
}
