import EightwayWire

/// The limits on those who dial in: handshakes, connections from one address, and joins.
final class AdmissionLimiter {
  private let context: Context
  private var handshaking: [String: BoundedMap<ObjectIdentifier, Connection>] = [:]
  private(set) var handshakeCount = 0
  private var byHost: [String: Set<ObjectIdentifier>] = [:]
  /// Giving a reason takes a TLS handshake, so only so many wait for theirs.
  private var turnedAway = BoundedMap<ObjectIdentifier, Connection>(capacity: .max)
  private var joins = BoundedMap<String, RateLimit>(capacity: 4096)

  init(context: Context) { self.context = context }

  var crowded: Failure {
    let isMemory = mostHandshakes < context.policy.limits.handshakes
    return .limit(mostHandshakes, "unfinished handshakes", isMemory ? "memory" : "handshakes")
  }

  /// They may take a quarter of the memory.
  private var mostHandshakes: Int {
    let limits = context.policy.limits
    return min(limits.handshakes, limits.memory / 4 / max(1, context.flow.handshakeCost))
  }

  /// Returns a handshake that must make way: one address cannot keep all others out.
  func enter(_ connection: Connection, among count: Int) throws(Failure) -> Connection? {
    let (limits, host) = (context.policy.limits, connection.host)
    guard count <= limits.descriptors else {
      throw Failure(
        .busy, "the relay has descriptors for only \(limits.descriptors) connections (ulimit -n)")
    }
    guard byHost[host]?.count ?? 0 < limits.connectionsPerAddress else {
      throw .limit(
        limits.connectionsPerAddress, "connections from \(host)", "connections_per_address")
    }
    var displaced: Connection?
    if handshakeCount >= mostHandshakes {
      let most = handshaking.max { ($0.value.count, $0.key) < ($1.value.count, $1.key) }?.value
      guard let most, most.count > (handshaking[host]?.count ?? 0) + 1 else { throw crowded }
      displaced = most.oldest?.value
    }
    handshaking[host, default: BoundedMap(capacity: .max)].insert(
      connection, for: ObjectIdentifier(connection))
    handshakeCount += 1
    byHost[host, default: []].insert(ObjectIdentifier(connection))
    return displaced
  }

  /// Returns one that has waited longer and must now go without a reason, if any.
  func turnAway(_ connection: Connection) -> Connection? {
    turnedAway.insert(connection, for: ObjectIdentifier(connection))
    let most = min(256, context.policy.limits.memory / 8 / max(1, context.flow.handshakeCost))
    return turnedAway.count > most ? turnedAway.oldest?.value : nil
  }

  func established(_ connection: Connection) {
    let host = connection.host
    if handshaking[host]?.remove(ObjectIdentifier(connection)) != nil { handshakeCount -= 1 }
    if handshaking[host]?.count == 0 { handshaking[host] = nil }
  }

  func leave(_ connection: Connection) {
    let id = ObjectIdentifier(connection)
    established(connection)
    turnedAway.remove(id)
    byHost[connection.host]?.remove(id)
    if byHost[connection.host]?.isEmpty == true { byHost[connection.host] = nil }
  }

  func countJoin(on connection: Connection) throws(Failure) {
    let (rate, host) = (context.policy.limits.joinsPerSecond, connection.host)
    var limit = joins[host] ?? RateLimit()
    guard limit.take(perSecond: rate, now: context.now) == nil else {
      throw .limit(rate, "joins a second from \(host)", "joins_per_second")
    }
    joins.insert(limit, for: host)
  }
}
