import EightwayWire

/// What this relay makes of the others: it keeps a channel to each, and acts on what they say.
final class Federation {
  /// More than any relay may be set to hold.
  private static let memberLimit = 32_768

  private let context: Context
  private let directory: Directory
  private let membership: Membership
  private let guests: Guests
  private var byRunID: [RelayRunID: RemoteRelay] = [:]
  private(set) var reachableRelays = ReachableRelays([])

  init(context: Context, directory: Directory, membership: Membership, guests: Guests) {
    self.context = context
    self.directory = directory
    self.membership = membership
    self.guests = guests
  }

  func setReachable(_ states: [LinkState]) {
    for state in states {
      if let known = byRunID[state.runID] {
        known.id = state.id
      } else {
        add(RemoteRelay(state, context: context))
      }
    }
    let runIDs = Set(states.map(\.runID))
    for remote in context.remotes where remote.isReachable != runIDs.contains(remote.runID) {
      remote.lastHeard = remote.lastSignOfLife
      remote.isReachable.toggle()
      remote.isProbeDue = true
      remote.needsFlush()
      schedule(remote, in: remote.isReachable ? Channel.probeInterval : Routes.memory)
      guests.review(membersOf: remote)
      if !remote.isReachable { directory.passOn(advertsFrom: remote.runID) }
    }
    survey()
  }

  func receive(_ packet: Packet) {
    guard let remote = byRunID[packet.from], remote.isReachable else {
      return context.drop(1, because: .packetUnroutable)
    }
    remote.lastHeard = context.now
    remote.needsFlush()
    switch remote.channel.receive(packet) {
    case .nothing: break
    case .restart:
      startOver(with: remote)
      receive(packet)
    case .segment:
      do {
        for frame in try read(packet, from: remote) { try handle(frame, from: remote) }
      } catch {
        context.notices.append(.restarted(remote.name, error))
        reset(remote)
      }
    }
  }

  func flush(_ remote: RemoteRelay, _ send: (Packet) -> Void) {
    if remote.isOverloaded { reset(remote) }
    remote.flush(send)
    guard remote.isReachable, !remote.channel.isIdle, remote.timer?.isSet == false else { return }
    schedule(remote, in: Channel.probeInterval)
  }

  /// Starts the channel over at both ends, so that each tells the other everything again.
  func reset(_ remote: RemoteRelay) {
    (remote.channel, remote.isProbeDue) = (context.newChannel(), true)
    startOver(with: remote)
  }

  func discardAll() {
    for remote in context.remotes { forget(remote) }
  }

  private func survey() { reachableRelays = ReachableRelays(context.remotes.filter(\.isReachable)) }

  private func add(_ remote: RemoteRelay) {
    // A relay that keeps restarting leaves a trail of dead runs, and the oldest make way.
    if byRunID.count >= Limits.relays, let spare = context.remotes.first(where: { !$0.isReachable })
    {
      guests.expire(membersOf: spare)
      forget(spare)
    }
    byRunID[remote.runID] = remote
    context.remotes.append(remote)
    remote.timer = Timer { [unowned self, unowned remote] in wake(remote) }
    remote.send(.offer(context.offer))
  }

  private func schedule(_ remote: RemoteRelay, in delay: Interval) {
    if let timer = remote.timer { context.timers.set(timer, to: context.now + delay) }
  }

  private func wake(_ remote: RemoteRelay) {
    if remote.isReachable {
      remote.isProbeDue = !remote.channel.isIdle
      remote.needsFlush()
    } else if remote.memberCount == 0 {
      forget(remote)
    } else {
      schedule(remote, in: Routes.memory)
    }
  }

  private func forget(_ remote: RemoteRelay) {
    remote.clear()
    remote.isReachable = false
    if let timer = remote.timer.take() { context.timers.cancel(timer) }
    byRunID[remote.runID] = nil
    context.remotes.removeAll { $0 === remote }
    if !remote.bridges.isEmpty { guests.rulesChanged() }
  }

  private func startOver(with remote: RemoteRelay) {
    remote.clear()
    guests.doubt(membersOf: remote)
    remote.send(.offer(context.offer))
  }

  private func read(_ packet: Packet, from remote: RemoteRelay) throws(Failure) -> [ChannelFrame] {
    packet.isData
      ? try remote.channel.data.reader.all(ChannelFrame.self, in: packet.payload)
      : try remote.channel.control.reader.all(ChannelFrame.self, in: packet.payload)
  }

  private func handle(_ frame: ChannelFrame, from remote: RemoteRelay) throws(Failure) {
    switch frame {
    case .offer(let offer):
      try agree(to: offer, from: remote)
    case .claim(let claim):
      guard remote.shares(claim.record.session.service) else { return }
      guard remote.memberCount < Self.memberLimit else { throw .violation("too many members") }
      membership.adoptClock(claim.stamp)
      guests.claim(claim, from: remote)
    case .gone(let life, let reason, let shortfalls):
      guests.gone(life, because: reason, shortfalls: shortfalls, says: remote)
    case .advert(let service, let id, let info):
      guard remote.shares(service), info.source == .advert else { return }
      directory.learn(info, of: PendingInfo.Key(service: service, id: id), from: remote.runID)
    case .progress(let feed, let life, let acked, let isStuck):
      remote.feed(numbered: feed)?.progress(of: life, acked: acked, isStuck: isStuck)
    case .merge(let service, let first, let second):
      guard remote.shares(service) else { return }
      guests.merges.merge(
        SessionID(service: service, name: first), SessionID(service: service, name: second))
    case .allow(let bytes):
      remote.allow(bytes)
    case .open(let feed, let life, let attachment):
      guests.openMirror(Origin.Source(remote: remote, feed: feed), of: life, attachment: attachment)
    case .close(let feed):
      mirror(feed, of: remote)?.sender.closeOrigin()
    case .track(let feed, let ref, let life, let floor, let isFirst, let acked):
      try mirror(feed, of: remote)?.track(
        life, as: ref, floor: floor, isFirst: isFirst, acked: acked, recipient: guests.member(life))
    case .untrack(let feed, let ref):
      mirror(feed, of: remote)?.untrack(ref)
    case .send(let feed, let number, let audience, let batch):
      guard let mirror = mirror(feed, of: remote) else {
        return context.drop(number == 0 ? batch.count : 0, because: .shed)
      }
      try mirror.send(batch, number: number, to: audience)
    case .flush(let feed):
      mirror(feed, of: remote)?.flush()
    }
  }

  private func mirror(_ feed: Int, of remote: RemoteRelay) -> Origin? {
    remote.mirrors[feed].flatMap(guests.member)?.origin
  }

  private func agree(to offer: Offer, from remote: RemoteRelay) throws(Failure) {
    guard !remote.hasOffered else { throw .violation("an offer came twice") }
    let agreement = try Agreement(ours: context.offer, theirs: offer)
    // Before the agreement is in force, so that the other relay never sees the old stamps.
    membership.adoptClock(offer.clock)
    if agreement != remote.agreement {
      for (service, cause) in agreement.causes {
        context.notices.append(.notShared(service, with: remote.name, cause: cause))
      }
      guests.apply(agreement, to: remote)
      survey()
    }
    remote.hasOffered = true
    // News of these may have been lost with the last channel, and their seats taken since.
    for (life, departure) in membership.departed where agreement.shares(departure.session.service) {
      remote.send(.gone(life, departure.reason, shortfalls: departure.shortfalls))
    }
    for member in membership.own where agreement.shares(member.session.id.service) {
      remote.send(.claim(member.claim))
    }
    for entry in directory.pending.all where agreement.shares(entry.key.service) {
      remote.send(.advert(entry.key.service, entry.key.id, entry.info))
    }
  }
}
