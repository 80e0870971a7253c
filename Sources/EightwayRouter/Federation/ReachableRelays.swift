import EightwayWire

/// The other relays that are in reach.
struct ReachableRelays: Equatable {
  /// Sorted.
  let ids: [NodeID]
  private var disputing: [ServiceType: Set<NodeID>] = [:]

  init(_ remotes: [RemoteRelay]) {
    ids = remotes.map(\.id).sorted()
    for remote in remotes {
      for service in remote.agreement?.disputed ?? [] {
        disputing[service, default: []].insert(remote.id)
      }
    }
  }

  /// Those that a client of `service` has no cause to move to. One that serves it apart is left
  /// out, so that clients end up together.
  func ids(for service: ServiceType) -> [NodeID] {
    disputing[service].map { apart in ids.filter { !apart.contains($0) } } ?? ids
  }
}
