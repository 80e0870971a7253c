import EightwayWire

/// The way of a frame from another relay: off a link, through its channel, to `Federation`.
extension Router {
  /// It grows whenever the `linkedRelay` or the `ending` of a link's connection may have changed.
  package var linkChanges: Int { context.linkChanges }

  func handle(_ frame: LinkFrame, on link: Link) throws(Failure) {
    link.question = nil
    switch frame {
    case .packet(let packet) where link.neighbour != nil:
      link.meter.bytes.received += packet.payload.count
      updateRoutes()
      if packet.to == context.runID {
        receive(packet, on: link)
      } else {
        network.forward(packet, from: link)
      }
    case .suspect(let runID):
      fleetWatch.check(suspect: runID)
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
    keeper.replication.routesChanged()
    drainWork()
  }

  func flush(_ remote: RemoteRelay) {
    if remote.isOverloaded { restartChannel(to: remote) }
    federation.flush(remote) { network.send($0, to: remote.runID) }
  }

  func restartChannel(to remote: RemoteRelay, because failure: Failure? = nil) {
    if let failure { context.notices.append(.restarted(remote.name, failure)) }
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

  private func receive(_ packet: Packet, on link: Link) {
    guard let remote = federation[packet.from], remote.isReachable else {
      return context.drop(1, because: .packetUnroutable)
    }
    remote.lastHeard = context.now
    remote.needsFlush()
    remote.channel.delayAnswers(link.connection.isLeaf && remote.mayBeQuiet)
    var arrival = remote.channel.receive(packet, at: context.now)
    if arrival == .restart {
      submit(federation.restarted(remote, table))
      drainWork()
      arrival = remote.channel.receive(packet, at: context.now)
    }
    guard arrival == .segment else { return }
    let epoch = remote.channel.epoch
    do {
      for frame in try remote.frames(completedBy: packet) {
        if let mirror = federation.mirror(for: frame, from: remote) {
          try pass(frame, to: mirror)
        } else if case .sync(let service, let frame) = frame {
          try keeper.replication.handle(frame, of: service, from: remote)
        } else if case .sanctions(let service, let list) = frame {
          if remote.shares(service) { take(list, in: service, from: remote) }
          drainWork()
        } else if case .unseat(let life, let mesh, let moderator) = frame {
          guard table.members[life].map({ remote.shares($0.session.service) }) == true else {
            continue
          }
          unseat(life, to: mesh, by: moderator)
          drainWork()
        } else {
          submit(try federation.handle(frame, from: remote, table))
          drainWork()
        }
        // The rest belongs to a channel that has started over.
        guard remote.channel.epoch == epoch else { return }
      }
    } catch {
      restartChannel(to: remote, because: error)
    }
  }

  /// A feed's frames are its session's work. If they have to wait, the link goes on without them.
  private func pass(_ frame: ChannelFrame, to mirror: MirrorOrigin) throws(Failure) {
    if case .slice(let feed, let number, let audience, let slice) = frame {
      guard let batch = try mirror.assemble(slice, number: number) else { return }
      return try pass(
        .send(feed: feed, number: number, audience: audience, batch: batch), to: mirror)
    }
    scheduler.charge()
    defer { scheduler.pay(as: shares.links) }
    if scheduler.admit(mirror.session.share) {
      feed(mirror, frame)
      return scheduler.charge()
    }
    var cost = FlowLimits.cost(batchBytes: 0, audience: .everyone)
    if case .send(_, let number, let audience, let batch) = frame {
      guard number > 0 || mirror.queuedBytes < context.flow.congestion else {
        return context.drop(batch.count, because: .shed)
      }
      cost = FlowLimits.cost(batchBytes: batch.bytes.count, audience: audience)
    }
    mirror.queuedBytes += cost
    mirror.settle()
    mirror.session.share.add(.feed(mirror, frame, cost: cost))
  }

  func feed(_ mirror: MirrorOrigin, _ frame: ChannelFrame) {
    do { try federation.handle(frame, for: mirror, table) } catch {
      guard error.reason != .busy else { return evict(mirror, because: error) }
      restartChannel(to: mirror.relay.remote, because: error)
    }
  }
}
