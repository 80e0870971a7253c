import EightwayWire

/// What the relay's operator can do to it and ask of it.
extension Router {
  /// Puts a new policy in force, disturbing only those whom it shuts out. Returns the services
  /// that keep their old `mesh_size` and `when_full`, since the new would unseat someone.
  package func reload(_ wanted: Policy, now: Instant) -> [ServiceType] {
    begin(at: now)
    scheduler.pay(as: choreShares[Chore.expulsions.rawValue])
    let (policy, kept) = table.feasible(wanted)
    let old = exchange(&context.policy, with: policy)
    guard policy != old else { return kept }

    if policy.services != old.services || policy.linkKeys != old.linkKeys { findSuspects(was: old) }
    submit(.policy(policy))
    let keepsOthers = keeper.reload()
    // Starting over loses nothing, and has both ends agree afresh.
    let offers =
      federation.remotes.isEmpty
      ? [] : [old, policy].map { $0.offer(clock: 0, using: context.cryptography) }
    for remote in offers.first == offers.last && !keepsOthers ? [] : federation.remotes {
      restartChannel(to: remote)
    }
    finishStep()
    return kept
  }

  /// Whether the last policy is yet to reach some peer. That takes some turns in a large relay.
  package var isReloading: Bool { hasSuspects || !table.outdated.isEmpty }

  var hasSuspects: Bool { !suspects.connections.isEmpty || !suspects.peers.isEmpty }

  /// What other relays are told of this one.
  package func present(id: NodeID, port: UInt16) {
    network.setID(id)
    network.port = port
  }

  /// Sends every peer away, naming the neighbours that have its service. Links stay up, so that
  /// the peers keep their seats as they arrive there.
  package func drain(now: Instant) {
    begin(at: now)
    for connection in connections.all {
      if case .link = connection.role { continue }
      if let client = connection.peer {
        let others = federation.remotes.filter { $0.shares(client.peer.service) }
        client.send(.elsewhere(others.compactMap { network.address(of: $0.runID) }))
      }
      close(connection, because: .stopping)
    }
    context.isDraining = true
    for remote in federation.remotes { remote.needsFlush() }
    drainWork()
  }

  /// Whether any member is yet to turn up at another relay, and could.
  package var hasPeersToHandOver: Bool { table.seatCount > 0 && network.hasDirectLinks }

  /// Tells every client to come back later. Nobody is reported as having left.
  package func shutDown(now: Instant) {
    begin(at: now)
    let open = connections.all
    closeAll(because: .stopping, saysWhy: true)
    for connection in open + scheduler.root.unwrittenConnections { connection.flush() }
  }

  /// It is read over some turns, and then comes from `takeStatuses`, in the order of the requests.
  /// Its lists stop once they have `limit` peers.
  package func requestStatus(listing limit: Int) {
    statusReaders.append(StatusReader(listing: limit))
  }

  package func takeStatuses() -> [StatusSnapshot] { exchange(&statuses, with: []) }

  /// The same at once, for a relay that has stopped taking turns.
  package func status(listing limit: Int) -> StatusSnapshot {
    let reader = StatusReader(listing: limit)
    while true { if let status = reader.step(in: self) { return status } }
  }

  func readStatus() {
    guard let status = statusReaders.first?.step(in: self) else { return }
    statusReaders.dequeue()
    statuses.append(status)
  }

  package var drops: [DropReason: Int] { context.drops }

  // For the simulation to check.
  package var heldBytes: Int { context.memory.used.traffic }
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

  /// All connections go before any seat does, so that a peer which is shut out hears only `close`,
  /// and tries its other relays with its roster whole.
  func checkNextSuspect() {
    if let connection = suspects.connections.dequeue() {
      if let client = connection.peer {
        if let failure = refusal(of: client.peer) {
          // It may have taken a seat since the reload began.
          client.slots.first.map { suspects.peers.append($0.life) }
          return refuse(connection, failure)
        }
        context.policy.service(client.peer.service).map { client.tell($0.terms) }
        offerStore(to: client)
      } else if case .link(let link) = connection.role, !context.policy.linkKeys.contains(link.key)
      {
        close(connection, because: Failure(.shutdown, "its link key was withdrawn"))
      }
    } else if let life = suspects.peers.dequeue() {
      review(life)
    }
  }

  /// Those that an earlier reload has left are looked at again with the rest.
  private func findSuspects(was old: Policy) {
    let isPending = hasSuspects
    var verdicts: [ServiceType: Bool] = [:]
    func hasChanged(_ service: ServiceType) -> Bool {
      if let known = verdicts[service] { return known }
      let isSuspect = isPending || old.service(service) != context.policy.service(service)
      verdicts[service] = isSuspect
      return isSuspect
    }
    suspects = (Queue(), Queue())
    for connection in connections.all
    where connection.peer.map({ hasChanged($0.peer.service) }) ?? true {
      suspects.connections.append(connection)
    }
    for life in table.lives(where: { $0.isLocal && hasChanged($0.session.service) }) {
      suspects.peers.append(life)
    }
  }

  private func refusal(of peer: Peer) -> Failure? {
    do { _ = try access.check(peer) } catch {
      return error
    }
    return nil
  }
}

extension Failure {
  static let stopping = Failure(.shutdown, "the relay is stopping")
}
