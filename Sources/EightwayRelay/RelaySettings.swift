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

  /// The rest of the process needs some descriptors, and so do those that are told of the limit.
  var policyWithinFileLimit: Policy {
    var policy = policy
    policy.limits.descriptors = max(System.fileLimit - 64, System.fileLimit / 4)
    return policy
  }
}
