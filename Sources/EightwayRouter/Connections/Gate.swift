import EightwayWire

/// The limits on those who dial in: handshakes, connections from one address, and joins.
final class Gate {
  private let context: Context
  private var handshaking: Set<ObjectIdentifier> = []
  private var byHost: [String: Set<ObjectIdentifier>] = [:]
  /// Giving a reason takes a TLS handshake, so only so many wait for theirs.
  private var turnedAway = BoundedMap<ObjectIdentifier, Connection>(capacity: 256)
  private var joins = BoundedMap<String, RateLimit>(capacity: 4096)

  init(context: Context) { self.context = context }

  var handshakeCount: Int { handshaking.count }

  func enter(_ connection: Connection) throws(Failure) {
    let (limits, host) = (context.policy.limits, connection.host)
    guard byHost[host]?.count ?? 0 < limits.connectionsPerAddress else {
      throw .limit(
        limits.connectionsPerAddress, "connections from \(host)", "connections_per_address")
    }
    guard handshaking.count < limits.handshakes else {
      throw .limit(limits.handshakes, "unfinished handshakes", "handshakes")
    }
    handshaking.insert(ObjectIdentifier(connection))
    byHost[host, default: []].insert(ObjectIdentifier(connection))
  }

  /// Returns one that has waited longer and must now go without a reason, if any.
  func turnAway(_ connection: Connection) -> Connection? {
    turnedAway.insert(connection, for: ObjectIdentifier(connection))
  }

  func established(_ connection: Connection) { handshaking.remove(ObjectIdentifier(connection)) }

  func leave(_ connection: Connection) {
    let id = ObjectIdentifier(connection)
    handshaking.remove(id)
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
