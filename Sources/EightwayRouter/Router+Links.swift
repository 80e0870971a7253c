import EightwayWire

/// The way of a frame from another relay: off a link, through its channel, to `Federation`.
extension Router {
  func handle(_ frame: LinkFrame, on link: Link) throws(Failure) {
    switch frame {
    case .packet(let packet) where link.neighbour != nil:
      updateRoutes()
      if packet.to == context.runID { receive(packet) } else { network.forward(packet, from: link) }
    case .close(let failure):
      close(link.connection, because: failure, saysWhy: false)
    default:
      try network.handle(frame, on: link)
    }
  }

  /// Acts on all the turn's changes of link state at once.
  func updateRoutes() {
    guard let reachable = network.updateRoutes() else { return }
    submit(federation.setReachable(reachable, table))
    drainWork()
  }

  func flush(_ remote: RemoteRelay) {
    if remote.isOverloaded { restartChannel(to: remote) }
    federation.flush(remote) { network.send($0, to: remote.runID) }
  }

  func restartChannel(to remote: RemoteRelay) {
    submit(federation.restart(remote, table))
    drainWork()
  }

  /// Tells peers, and the operator, when the relays within reach have changed.
  func announceReachableRelays() {
    let relays = federation.reachableRelays
    guard relays != announcedRelays else { return }
    if relays.ids != announcedRelays.ids {
      context.notices.append(.reachable(count: relays.ids.count))
    }
    announcedRelays = relays
    for client in connections.all.compactMap(\.peer) {
      client.send(.linked(relays.ids(for: client.peer.service)))
    }
  }

  private func receive(_ packet: Packet) {
    guard let remote = federation[packet.from], remote.isReachable else {
      return context.drop(1, because: .packetUnroutable)
    }
    remote.lastHeard = context.now
    remote.needsFlush()
    var arrival = remote.channel.receive(packet)
    if arrival == .restart {
      submit(federation.restarted(remote, table))
      drainWork()
      arrival = remote.channel.receive(packet)
    }
    guard arrival == .segment else { return }
    do {
      for frame in try remote.channel.frames(completedBy: packet) {
        submit(try federation.handle(frame, from: remote, table))
        drainWork()
      }
    } catch {
      context.notices.append(.restarted(remote.name, error))
      restartChannel(to: remote)
    }
  }
}
