import EightwayWire

/// One run of a client in one service. It is known while it has a connection or a seat.
final class Peer {
  let id: NodeID
  let service: ServiceType
  let run: UInt64
  let name: DisplayName
  /// The service key that it last proved.
  var credential: SharedKey?
  var info: VersionedInfo
  var features = Features.unstated
  /// The number of its newest attachment.
  var attachment = -1
  var connection: Connection?
  var members: [Member] = []
  var infoRate = RateLimit()
  /// Set while news of its info waits for the rate to allow it.
  var infoTimer: Timer?

  init(_ admitted: Admission.Admitted, run: UInt64, name: DisplayName, info: VersionedInfo) {
    id = admitted.id
    service = admitted.service
    self.run = run
    self.name = name
    self.info = info
  }

  var key: PendingInfo.Key { PendingInfo.Key(service: service, id: id) }
}
