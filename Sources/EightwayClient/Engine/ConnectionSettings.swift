import EightwayPlatform
import EightwayWire

/// Checked join options. Sessions with the same settings share one connection.
package struct ConnectionSettings: Equatable, Sendable {
  let service: ServiceType
  let addresses: [Address]
  let key: SharedKey?
  let pins: [NodeID]
  let publishesInfo: Bool
  let mayHost: Bool

  package init(service: ServiceType, options: JoinOptions) throws(Failure) {
    self.service = service
    addresses = try options.relays.map(Address.init(dialling:))
    key = options.key?.raw
    pins = try options.relayIDs.map(NodeID.init(parsing:))
    mayHost = options.mayHost && addresses.isEmpty && pins.isEmpty && canHost
    publishesInfo = options.publishesInfo ?? (options.key == nil)
  }
}
