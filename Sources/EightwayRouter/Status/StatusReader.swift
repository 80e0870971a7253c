import EightwayWire

/// Reads a `StatusSnapshot` off the parts of a router.
struct StatusReader {
  private typealias Debts = [Life: (bytes: Int, isStuck: Bool)]

  /// Each is listed from the start, so that its first occurrence shows as a rise.
  private static let refusals: [Reason] = [
    .busy, .full, .slow, .timeout, .replaced, .superseded, .left, .version, .unknownService,
    .badKey, .badIdentity, .protocolError, .invalid,
  ]

  let context: Context
  let directory: Directory
  let rosters: Rosters
  let network: Network
  let connections: Connections
  let limiter: AdmissionLimiter

  /// Lists stop once they have `limit` peers. Counts are always whole.
  func take(listing limit: Int) -> StatusSnapshot {
    let (debts, pending) = (debts(), pending())
    var status = StatusSnapshot(totals: context.totals, relays: network.states.map(describe))
    status.counts = counts(debts)
    status.counts.pending = pending.count
    for reason in DropReason.allCases { status.drops[reason.rawValue] = context.drops[reason] ?? 0 }
    for reason in Self.refusals {
      status.refusals[reason.description] = context.refusals[reason] ?? 0
    }
    status.pending = pending.suffix(limit).reversed().map {
      StatusSnapshot.Pending(
        id: $0.key.id.description, service: $0.key.service.description, name: $0.name?.text,
        info: $0.info.info.pairs)
    }
    var room = limit
    for session in limit > 0 ? rosters.sessions.sorted : [] where room > 0 && !session.isNearby {
      let meshes = session.seating.meshes.prefix { seats in
        defer { room -= seats.count }
        return room > 0
      }
      status.sessions.append(
        StatusSnapshot.Session(
          name: session.id.description, meshSize: session.policy.terms.meshSize,
          meshes: meshes.map { seats in
            StatusSnapshot.Mesh(
              name: seats.first?.mesh.description ?? "", peers: seats.map { describe($0, debts) })
          }))
    }
    return status
  }

  private func counts(_ debts: Debts) -> StatusSnapshot.Counts {
    var counts = StatusSnapshot.Counts()
    for member in rosters.members.values where !member.session.isNearby {
      guard member.host == nil else {
        counts.remotePeers += 1
        continue
      }
      if member.isLost { counts.away += 1 }
      if debts[member.life]?.isStuck == true { counts.stuck += 1 }
    }
    counts.peers = rosters.ownCount
    (counts.sessions, counts.meshes) = rosters.sessions.counts
    (counts.connections, counts.handshakes) = (connections.count, limiter.handshakeCount)
    counts.links = network.states[0].neighbours.count
    let memory = context.memory
    (counts.replayBytes, counts.inputBytes, counts.outputBytes) = (
      memory.replay, memory.input, memory.output
    )
    return counts
  }

  private func debts() -> Debts {
    var debts = Debts()
    for case let origin? in rosters.members.values.lazy.map(\.origin) where origin.log.cost > 0 {
      for track in origin.allTracks where track.held != nil {
        let debt = debts[track.life] ?? (0, false)
        debts[track.life] = (debt.bytes + track.owedBytes, debt.isStuck || track.isStuck)
      }
    }
    return debts
  }

  private func pending() -> [PendingInfo.Entry] {
    var seen = Set(rosters.members.values.lazy.filter { !$0.session.isNearby }.map(\.key))
    let advertisers = rosters.members { $0.session.id.name == .advertising }.map {
      PendingInfo.Entry(key: $0.key, info: $0.record.info, name: $0.record.name, expiry: .never)
    }
    return (directory.pending.all + advertisers).filter { seen.insert($0.key).inserted }
  }

  private func describe(_ state: LinkState) -> StatusSnapshot.Relay {
    let remote = context.remotes.first { $0.runID == state.runID }
    let causes = (remote?.agreement?.causes ?? []).map { ($0.service.description, $0.cause) }
    return StatusSnapshot.Relay(
      node: state.runID.text, id: state.id.description, name: state.name.text,
      links: state.neighbours.map(\.text), peers: remote?.memberCount ?? rosters.ownCount,
      notShared: Dictionary(uniqueKeysWithValues: causes),
      lacks: remote?.agreement?.lacks.names ?? [])
  }

  private func describe(_ member: Member, _ debts: Debts) -> StatusSnapshot.Peer {
    let (record, debt) = (member.record, debts[member.life])
    return StatusSnapshot.Peer(
      id: record.life.peer.description, name: record.name.text, info: record.info.info.pairs,
      node: (member.host?.runID ?? context.runID).text, address: member.slot?.connection.address,
      away: record.isAway, stuck: debt?.isStuck ?? false, backlogBytes: debt?.bytes ?? 0)
  }
}

extension RelayRunID {
  fileprivate var text: String { String(self, radix: 16) }
}
