import EightwayWire

/// Reads a `StatusSnapshot` off the parts of a router.
struct StatusReader {
  private typealias Backlogs = [Life: (bytes: Int, isStuck: Bool)]

  /// Each is listed from the start, so that its first occurrence shows as a rise.
  private static let refusals: [Reason] = [
    .busy, .full, .slow, .timeout, .replaced, .superseded, .left, .version, .unknownService,
    .badKey, .badIdentity, .protocolError, .invalid,
  ]

  let router: Router

  private var context: Context { router.context }
  private var table: MemberTable { router.table }

  /// Lists stop once they have `limit` peers. Counts are always whole.
  func read(listing limit: Int) -> StatusSnapshot {
    let (backlogs, pending) = (backlogs(), pending())
    var status = StatusSnapshot(totals: context.totals, relays: router.network.states.map(describe))
    status.counts = counts(backlogs)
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
    for id in limit > 0 ? table.sessionIDs : [] where room > 0 && !id.name.isNearby {
      guard let seating = table.sessions[id]?.seating else { continue }
      let meshes = seating.meshes.prefix { seats in
        defer { room -= seats.count }
        return room > 0
      }
      status.sessions.append(
        StatusSnapshot.Session(
          name: id.description, meshSize: seating.meshSize,
          meshes: meshes.map { lives in
            let members = lives.compactMap { table.members[$0] }
            return StatusSnapshot.Mesh(
              name: members.first?.mesh.description ?? "",
              peers: members.map { describe($0, backlogs) })
          }))
    }
    return status
  }

  private func counts(_ backlogs: Backlogs) -> StatusSnapshot.Counts {
    var counts = StatusSnapshot.Counts()
    for member in table.members.values where !member.session.name.isNearby {
      guard member.isLocal else {
        counts.remotePeers += 1
        continue
      }
      if member.isInGrace { counts.away += 1 }
      if backlogs[member.life]?.isStuck == true { counts.stuck += 1 }
    }
    counts.peers = table.seatCount
    for (id, session) in table.sessions where !id.name.isNearby {
      counts.sessions += 1
      counts.meshes += session.seating.meshCount
    }
    counts.connections = router.connections.count
    counts.handshakes = router.connections.limiter.handshakeCount
    counts.links = router.network.states[0].neighbours.count
    let memory = context.memory
    (counts.replayBytes, counts.inputBytes, counts.outputBytes) = (
      memory.replay, memory.input, memory.output
    )
    return counts
  }

  private func backlogs() -> Backlogs {
    var backlogs = Backlogs()
    for origin in router.delivery.origins where origin.log.cost > 0 {
      for track in origin.allTracks where track.held != nil {
        let backlog = backlogs[track.life] ?? (0, false)
        backlogs[track.life] = (backlog.bytes + track.owedBytes, backlog.isStuck || track.isStuck)
      }
    }
    return backlogs
  }

  private func pending() -> [PendingInfo.Entry] {
    func key(of member: Member) -> PendingInfo.Key {
      PendingInfo.Key(service: member.session.service, id: member.life.peer)
    }
    var seen = Set(table.members.values.lazy.filter { !$0.session.name.isNearby }.map(key))
    let advertisers = table.members { $0.session.name == .advertising }.map {
      PendingInfo.Entry(
        key: key(of: $0), info: $0.record.info, name: $0.record.name, expiry: .never)
    }
    return (router.directory.pending.all + advertisers).filter { seen.insert($0.key).inserted }
  }

  private func describe(_ state: LinkState) -> StatusSnapshot.Relay {
    let agreement = router.federation[state.runID]?.agreement
    let causes = (agreement?.causes ?? []).map { ($0.service.description, $0.cause) }
    let peers =
      state.runID == context.runID ? table.seatCount : table.relays[state.runID]?.memberCount ?? 0
    return StatusSnapshot.Relay(
      node: state.runID.text, id: state.id.description, name: state.name.text,
      links: state.neighbours.map(\.text), peers: peers,
      notShared: Dictionary(uniqueKeysWithValues: causes), lacks: agreement?.lacks.names ?? [])
  }

  private func describe(_ member: Member, _ backlogs: Backlogs) -> StatusSnapshot.Peer {
    let (record, backlog) = (member.record, backlogs[member.life])
    return StatusSnapshot.Peer(
      id: record.life.peer.description, name: record.name.text, info: record.info.info.pairs,
      node: (member.host ?? context.runID).text,
      address: router.delivery.slot(of: member.life)?.client.connection.address,
      away: record.isAway, stuck: backlog?.isStuck ?? false, backlogBytes: backlog?.bytes ?? 0)
  }
}

extension RelayRunID {
  fileprivate var text: String { String(self, radix: 16) }
}
