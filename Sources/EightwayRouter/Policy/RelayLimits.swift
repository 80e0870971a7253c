import EightwayWire

/// How much one relay takes on. The defaults leave room for a whole site behind one address.
package struct RelayLimits: Equatable, Sendable {
  /// The most connected peers, and the most seats.
  package var peers = 10_000
  /// In bytes. Senders are slowed once replay takes half of it. Unfinished frames may take a
  /// quarter, and so may output that is not being read.
  package var memory = 512 << 20
  package var handshakes = 4096
  package var handshakeTimeout = Interval.seconds(10)
  package var connectionsPerAddress = 10_000
  package var sessionsPerPeer = Limits.sessionsPerConnection
  /// From one address.
  package var joinsPerSecond = 1000
  /// From one peer.
  package var infoUpdatesPerSecond = 10

  package init() {}

  var peersFailure: Failure { .limit(peers, "peers", "peers") }
}

extension Failure {
  /// `setting` is the key under `limits`, so that whoever reads this knows what to raise.
  static func limit(_ amount: Int, _ what: String, _ setting: String) -> Failure {
    Failure(.busy, "the relay is at its limit of \(amount) \(what) (limits.\(setting))")
  }
}
