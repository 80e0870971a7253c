import EightwayWire

/// What the relay's operator can do to it and ask of it.
extension Router {
  /// Puts a new policy in force, disturbing only those whom it shuts out. Returns the services
  /// that keep their old `mesh_size` and `when_full`, since the new would unseat someone.
  package func reload(_ wanted: Policy, now: Instant) -> [ServiceType] {
    context.now = now
    let (policy, kept) = table.feasible(wanted)
    let old = exchange(&context.policy, with: policy)
    guard policy != old else { return kept }

    shutOutThoseNoLongerAdmitted()
    submit(.policy(policy))
    drainWork()
    for client in connections.all.compactMap(\.peer) {
      let service = client.peer.service
      if let terms = policy.service(service)?.terms, terms != old.service(service)?.terms {
        client.send(.terms(terms))
      }
    }
    // Starting over loses nothing, and has both ends agree afresh.
    let offers = [old, policy].map { $0.offer(clock: 0, using: context.cryptography) }
    if offers[0] != offers[1] { federation.remotes.forEach(restartChannel) }
    return kept
  }

  /// What other relays are told of this one.
  package func present(id: NodeID, port: UInt16) {
    network.setID(id)
    network.port = port
  }

  /// Sends every peer away, naming the neighbours that have its service. Links stay up, so that
  /// the peers keep their seats as they arrive there.
  package func drain(now: Instant) {
    context.now = now
    for connection in connections.all {
      if case .link = connection.role { continue }
      if let client = connection.peer {
        let others = federation.remotes.filter { $0.shares(client.peer.service) }
        client.send(.elsewhere(others.compactMap { network.address(of: $0.runID) }))
      }
      close(connection, because: .stopping)
    }
    drainWork()
  }

  /// Whether any member is yet to turn up at another relay, and could.
  package var hasPeersToHandOver: Bool { table.seatCount > 0 && network.hasDirectLinks }

  /// Tells every client to come back later. Nobody is reported as having left.
  package func shutDown(now: Instant) {
    context.now = now
    closeAll(because: .stopping, saysWhy: true)
    while let connection = connections.unflushed.next() { connection.flush() }
  }

  /// Its lists stop once they have `limit` peers.
  package func status(listing limit: Int) -> StatusSnapshot {
    StatusReader(router: self).read(listing: limit)
  }

  package var drops: [DropReason: Int] { context.drops }

  // For the simulation to check.
  package var heldBytes: Int { context.memory.replay + context.memory.input }
  package var memberCount: Int { table.members.count }
  package var pendingCount: Int { directory.pending.count }
  package var reachableRelays: [NodeID] { federation.reachableRelays.ids }

  /// Those of other relays too.
  package var members: [MemberRecord] {
    table.members.values.filter { $0.standing != .superseded }.map { member in
      var record = member.record
      record.session = member.session
      return record
    }
  }

  private func shutOutThoseNoLongerAdmitted() {
    func refusal(of peer: Peer) -> Failure? {
      do { _ = try context.policy.admit(to: peer.service, with: peer.credential) } catch {
        return error
      }
      return nil
    }
    // Submitted before the connections close, so that nobody sees these peers away first.
    var seen: Set<PeerRun> = []
    for run in table.members(where: \.isLocal).compactMap(\.peer) where seen.insert(run).inserted {
      if let failure = directory[run].flatMap(refusal) { submit(.expel(run, failure)) }
    }
    // A peer hears only `close`, so that it tries its other relays before it gives up.
    for connection in connections.all {
      if let failure = connection.peer.flatMap({ refusal(of: $0.peer) }) {
        refuse(connection, failure)
      } else if case .link(let link) = connection.role, !context.policy.linkKeys.contains(link.key)
      {
        close(connection, because: Failure(.shutdown, "its link key was withdrawn"))
      }
    }
  }
}

extension Failure {
  static let stopping = Failure(.shutdown, "the relay is stopping")
}
