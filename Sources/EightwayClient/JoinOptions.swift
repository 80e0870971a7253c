import EightwayWire

/// How a peer finds a relay, and how each proves itself to the other.
public struct JoinOptions: Sendable {
  /// Relays as `HOST:PORT`, best first. With none, one is found by DNS-SD.
  public var relays: [String]
  /// The service's key. With one, a relay that cannot prove it too is refused.
  public var key: ServiceKey?
  /// The IDs of the only relays to trust. With none, any will do.
  public var relayIDs: [String]
  /// Whether to publish this peer's name and info by DNS-SD, where anyone on the network can read
  /// them. With `nil`, only the peers of an open service do.
  public var advertises: Bool?
  /// How long joining may take. Once joined, a session keeps reconnecting for as long as it takes.
  public var timeout: Duration

  /// Makes options; each parameter sets the property of its name.
  public init(
    relays: [String] = [], key: ServiceKey? = nil, relayIDs: [String] = [],
    advertises: Bool? = nil, timeout: Duration = .seconds(10)
  ) {
    self.relays = relays
    self.key = key
    self.relayIDs = relayIDs
    self.advertises = advertises
    self.timeout = timeout
  }

  var interval: Interval {
    .milliseconds(Int(min(max(timeout, .zero), .seconds(1_000_000)) / .milliseconds(1)))
  }
}
