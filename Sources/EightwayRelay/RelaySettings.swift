import EightwayPlatform
import EightwayRouter
import EightwayWire

/// Everything that a relay is told, as plain and checked values.
package struct RelaySettings: Sendable {
  package var name = DisplayName(shortening: System.hostName)
  package var listen = Address(host: Address.anyHost, port: Limits.defaultPort)
  /// Whether to advertise the relay and to browse for peers' adverts.
  package var usesDiscovery = true
  /// The relays to dial.
  package var links: [Address] = []
  /// Whether to link to relays that advertise the same link key.
  package var discoversLinks = false
  /// For a relay inside an app: what its advert says of that.
  package var host: String?
  package var backbone: BackboneSettings?
  package var policy = Policy()

  package init() {}
}
