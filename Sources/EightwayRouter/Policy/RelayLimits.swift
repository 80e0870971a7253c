import EightwayWire

/// How much one relay takes on. The defaults leave room for a whole site behind one address.
package struct RelayLimits: Equatable, Sendable {
  /// The most connected peers, and the most seats.
  package var peers = 10_000
  /// In bytes. `Account` says how it is shared.
  package var memory = 512 << 20
  package var handshakes = 4096
  package var handshakeTimeout = Interval.seconds(10)
  package var connectionsPerAddress = 10_000
  package var sessionsPerPeer = Limits.sessionsPerConnection
  /// From one address.
  package var joinsPerSecond = 1000
  /// From one peer.
  package var infoUpdatesPerSecond = 10
  /// The most connections that the process has descriptors for. It is not a setting.
  package var descriptors = Int.max

  package init() {}

  /// For each of the tables that forget their oldest entries, and so need no counting.
  package var cacheBytes: Int { max(64 << 10, memory / 32) }

  var peersFailure: Failure { .limit(peers, "peers", "peers") }
}

extension Failure {
  /// `setting` is the key under `limits`, so that whoever reads this knows what to raise.
  static func limit(_ amount: Int, _ what: String, _ setting: String) -> Failure {
    Failure(.busy, "the relay is at its limit of \(amount) \(what) (limits.\(setting))")
  }
}
