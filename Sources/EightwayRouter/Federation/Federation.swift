import EightwayWire

/// Keeps a channel to each other relay. It tells them of the member table's changes, and turns
/// what they say into that table's inputs. It may read the table, but never changes it.
final class Federation {
  let context: Context
  let directory: Directory
  let delivery: Delivery
  let unflushed = FlushQueue<RemoteRelay>()
  /// Those that are in reach or lately were, oldest first.
  private(set) var remotes: [RemoteRelay] = []
  private(set) var reachableRelays = ReachableRelays([])

  private var byRunID: [RelayRunID: RemoteRelay] = [:]
  /// When to probe a relay that is in reach, or to forget one that is not.
  private var deadlines = Deadlines<RemoteRelay>()
  private var lastEpoch = 0
  private let account: Account

  init(directory: Directory, delivery: Delivery, account: Account, context: Context) {
    self.account = account
    (self.directory, self.delivery, self.context) = (directory, delivery, context)
  }

  /// Each holds the queue that holds it.
  deinit { unflushed.removeAll() }

  subscript(runID: RelayRunID) -> RemoteRelay? { byRunID[runID] }

  // MARK: Changes of membership

  func apply(_ change: FederationChange, of table: MemberTable) -> [MembershipInput] {
    switch change {
    case .claimed(let claim, let isOnlyInfo):
      for remote in remotes(sharing: claim.record.session.service) {
        remote.claim(claim, mayWait: isOnlyInfo)
      }
    case .gone(let departure, let only):
      for remote in remotes(sharing: departure.session.service, only: only) {
        remote.send(departure)
      }
    case .merged(let old, let new, let only):
      for remote in remotes(sharing: new.service, only: only) {
        remote.send(.merge(new.service, new.name, old.name))
      }
    case .knocked(let life, let visitor, let runID):
      if let remote = byRunID[runID], remote.isReachable, remote.isInSync {
        remote.send(.knock(on: life, by: visitor))
      }
    case .agreed(let runID):
      if let remote = byRunID[runID] { synchronize(remote, with: table) }
    case .abandoned(let runID):
      // It must claim its members again if it comes back.
      if let remote = byRunID[runID], remote.isInSync { return restart(remote, table) }
    }
    return []
  }

  /// The peer may come to a relay that cannot see its advert.
  func passOn(_ info: VersionedInfo, of key: PendingInfo.Key) {
    for remote in remotes(sharing: key.service) { remote.send(.advert(key.service, key.id, info)) }
  }

  // MARK: Channels

  func setReachable(_ states: [LinkState], _ table: MemberTable) -> [MembershipInput] {
    var inputs: [MembershipInput] = []
    for state in states {
      if let known = byRunID[state.runID] {
        known.id = state.id
      } else {
        inputs += add(state, table)
      }
    }
    let runIDs = Set(states.map(\.runID))
    for remote in remotes where remote.isReachable != runIDs.contains(remote.runID) {
      remote.lastHeard = remote.lastSignOfLife
      remote.isReachable.toggle()
      remote.isProbeDue = true
      remote.needsFlush()
      deadlines.set(
        remote, to: context.now + (remote.isReachable ? SegmentStream.probeInterval : Routes.memory)
      )
      inputs.append(.reachability(remote.runID, isReachable: remote.isReachable))
      guard !remote.isReachable else { continue }
      // It may have gone before it had told all the others.
      for entry in directory.pending.all where entry.source == remote.runID {
        passOn(entry.info, of: entry.key)
      }
    }
    // What was on its way by the old route may be lost.
    for remote in remotes where remote.isReachable && !remote.channel.isIdle {
      remote.isProbeDue = true
      remote.needsFlush()
    }
    updateReachableRelays()
    return inputs
  }

  /// Starts the channel over at both ends, so that each tells the other everything again.
  func restart(_ remote: RemoteRelay, _ table: MemberTable) -> [MembershipInput] {
    (remote.channel, remote.isProbeDue) = (newChannel(), true)
    return restarted(remote, table)
  }

  /// For a channel that has started over, at either end's wish.
  func restarted(_ remote: RemoteRelay, _ table: MemberTable) -> [MembershipInput] {
    open(channelTo: remote, table)
    return [.channelRestarted(remote.runID)]
  }

  /// Fills the channel, and gives `send` its packets.
  func flush(_ remote: RemoteRelay, _ send: (Packet) -> Void) {
    if remote.isReachable {
      remote.sendHeldClaimsWhileIdle()
      remote.serveStoresFirst(now: context.now)
      delivery.feeds(of: remote.runID)?.serve()
      remote.serveStores(now: context.now)
    }
    remote.flush(send)
    guard remote.isReachable else { return }
    let probe = (context.now + SegmentStream.probeInterval).rounded(upTo: SegmentStream.tick)
    let due = min(remote.nextFlush, remote.channel.isIdle ? .never : probe)
    if due < deadlines[remote] { deadlines.set(remote, to: due) }
  }

  var nextDeadline: Instant { deadlines.next }

  func handleDeadlines(_ table: MemberTable) -> [MembershipInput] {
    var inputs: [MembershipInput] = []
    while let remote = deadlines.takeDue(at: context.now) {
      if remote.isReachable {
        remote.needsFlush()
      } else if table.relays[remote.runID]?.memberCount ?? 0 == 0 {
        inputs.append(forget(remote))
      } else {
        deadlines.set(remote, to: context.now + Routes.memory)
      }
    }
    return inputs
  }

  func updateReachableRelays() { reachableRelays = ReachableRelays(remotes.filter(\.isReachable)) }

  private func remotes(sharing service: ServiceType, only: RelayRunID? = nil) -> [RemoteRelay] {
    guard let only else { return remotes.filter { $0.shares(service) } }
    return byRunID[only].map { [$0] } ?? []
  }

  private func add(_ state: LinkState, _ table: MemberTable) -> [MembershipInput] {
    // A relay that keeps restarting leaves a trail of dead runs, and the oldest make way.
    let spare = remotes.count >= Limits.relays ? remotes.first { !$0.isReachable } : nil
    let inputs = spare.map { [forget($0)] } ?? []
    let remote = RemoteRelay(
      state, channel: newChannel(), flushQueue: unflushed, account: account, context: context)
    byRunID[remote.runID] = remote
    remotes.append(remote)
    open(channelTo: remote, table)
    return inputs
  }

  private func forget(_ remote: RemoteRelay) -> MembershipInput {
    remote.forgetChannel()
    (remote.channel, remote.isReachable) = (newChannel(), false)
    delivery.closeFeeds(of: remote.runID)
    remote.count()
    deadlines.cancel(remote)
    byRunID[remote.runID] = nil
    remotes.removeAll { $0 === remote }
    return .relayForgotten(remote.runID)
  }

  private func newChannel() -> Channel {
    lastEpoch += 1
    var flow = context.flow
    flow.inFlight = min(flow.inFlight, max(flow.congestion, context.memory.limit / 64))
    return Channel(epoch: lastEpoch, flow: flow)
  }

  private func open(channelTo remote: RemoteRelay, _ table: MemberTable) {
    remote.forgetChannel()
    delivery.openFeeds(to: remote)
    let clock = table.clock.reading(at: context.now)
    remote.send(.offer(context.policy.offer(clock: clock, using: context.cryptography)))
    remote.count()
  }

  private func synchronize(_ remote: RemoteRelay, with table: MemberTable) {
    remote.isInSync = true
    // News of these may have been lost with the last channel, and their seats taken since.
    for departure in table.departures.localAndFinal(at: context.now)
    where remote.shares(departure.session.service) {
      remote.send(departure)
    }
    for member in table.members(where: { $0.isLocal && remote.shares($0.session.service) }) {
      remote.send(.claim(member.claim))
    }
    for entry in directory.pending.all where remote.shares(entry.key.service) {
      remote.send(.advert(entry.key.service, entry.key.id, entry.info))
    }
  }
}
