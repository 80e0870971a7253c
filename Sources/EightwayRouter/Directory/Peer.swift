import EightwayWire

/// One run of a client in one service. It is known while it has a connection or a seat.
final class Peer {
  let id: NodeID
  let service: ServiceType
  let run: UInt64
  let name: DisplayName
  let policy: ServicePolicy
  var info: VersionedInfo
  /// The number of its newest attachment.
  var attachment = -1
  var connection: Connection?
  var members: [Member] = []

  init(_ admitted: Admission.Admitted, run: UInt64, name: DisplayName, info: VersionedInfo) {
    id = admitted.id
    service = admitted.service
    policy = admitted.policy
    self.run = run
    self.name = name
    self.info = info
  }

  var key: PendingInfo.Key { PendingInfo.Key(service: service, id: id) }
}
