import EightwayPlatform
import EightwayWire

/// Checked join options. Sessions with the same settings share one connection.
package struct ConnectionSettings: Equatable, Sendable {
  let service: ServiceType
  let addresses: [Address]
  let credential: Credential?
  let pins: [NodeID]
  let publishesInfo: Bool
  let mayHost: Bool

  package init(service: ServiceType, options: JoinOptions) throws(Failure) {
    self.service = service
    addresses = try options.relays.map(Address.init(dialling:))
    credential = options.key?.raw
    let hasPass = credential?.claims != nil
    pins = try options.relayIDs.map(NodeID.init(parsing:))
    mayHost = options.mayHost && addresses.isEmpty && pins.isEmpty && canHost && !hasPass
    publishesInfo = !hasPass && options.publishesInfo ?? (options.key == nil)
  }

  var key: SharedKey? { credential?.serviceKey }
}
