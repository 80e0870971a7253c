import EightwayWire

/// One run of a client in one service. It is known while it has a connection or a life here.
final class Peer: IdentityHashable {
  let run: PeerRun
  let name: DisplayName
  /// What it last proved. Its pass stays the same.
  var grant = Grant()
  var info: VersionedInfo
  var features = Features.unstated
  /// The number of its newest attachment, and the connection of that while it is open.
  var attachment = -1
  /// It holds this in turn, until it is closed.
  var connection: PeerConnection?
  var infoRate = RateLimit()

  init(_ run: PeerRun, name: DisplayName, info: VersionedInfo) {
    (self.run, self.name, self.info) = (run, name, info)
  }

  var service: ServiceType { run.service }
}

extension PendingInfo.Key {
  init(_ run: PeerRun) { self.init(service: run.service, id: run.id) }
}
