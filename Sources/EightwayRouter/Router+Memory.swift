import EightwayWire

/// What keeps the memory limit. First the senders of the service that causes a shortage are slowed.
/// If that is not enough, whoever holds most in the service that holds most is made to start over.
/// That loses nothing: a sender has all that is unconfirmed, and sends it again.
extension Router {
  private enum Holder {
    case connection(Connection)
    /// The origin of a sender that has lost its connection.
    case origin(Life)
    /// The origin of a sender on another relay.
    case mirror(MirrorOrigin)
    /// What waits in the channel to it.
    case relay(RemoteRelay)
  }

  /// Also those that have sent nothing yet, which would otherwise start with a whole window.
  func tellAllowances() {
    let services = Set(exchange(&context.memory.tightened, with: []))
    for client in connections.all.compactMap(\.peer) where services.contains(client.peer.service) {
      let allowance = client.connection.account.allowance(at: context.now, flow: context.flow)
      for slot in client.slots where slot.origin?.intake?.isExempt != true {
        slot.allow(min(slot.allowance, allowance))
      }
    }
    for service in services.sorted(by: { $0.description < $1.description }) {
      for remote in federation.remotes where remote.shares(service) {
        delivery.feeds(of: remote.runID)?.tellAllowance(of: accounts[service])
      }
    }
  }

  /// It frees an eighth more than it must, since looking at every holder is dear.
  func relieveMemory() {
    let memory = context.memory
    // What waits for a relay that is out of reach does not drain, and may be for a dead one.
    for remote in federation.remotes
    where !remote.isReachable && remote.heldBytes > memory.trafficLimit / 8 {
      evict(.relay(remote))
    }
    var holdings = holdings()
    while memory.used.traffic > memory.trafficLimit / 8 * 7,
      let place = holdings.indices.max(by: {
        holdings[$0].account.used.traffic < holdings[$1].account.used.traffic
      })
    {
      let (used, excess) = (
        holdings[place].account.used.traffic, memory.used.traffic - memory.trafficLimit
      )
      // What is left of the largest is spared or about to go anyway, and the others are not to blame.
      guard let holder = holdings[place].order.next(of: used, toFree: excess) else { return }
      evict(holder)
      drainWork()
    }
  }

  /// Closes it, and asks for its feed again after a rest.
  func evict(_ mirror: MirrorOrigin, because cause: Failure) {
    guard !mirror.isClosed else { return }
    delivery.closeOrigin(of: mirror.sender)
    // One restart serves all the feeds of a relay of 0.1.
    if mirror.relay.remote.takesAllowances || !exchange(&mirror.relay.awaitsRestart, with: true) {
      evictedMirrors.append(EvictedMirror(mirror, because: cause, at: context.now))
    }
    context.notices.append(.postponed(mirror.relay.remote.name, cause))
  }

  func recallNextMirror() {
    guard var evicted = evictedMirrors.first, evicted.due <= context.now else { return }
    _ = evictedMirrors.dequeue()
    let remote = evicted.relay.remote
    guard delivery.feeds(of: remote.runID) === evicted.relay else { return }
    if remote.takesAllowances {
      remote.send(.reopen(feed: evicted.feed))
    } else if evicted.holdsBackRestart(at: context.now, flow: context.flow) {
      evicted.due = context.now + EvictedMirror.rest
      evictedMirrors.append(evicted)
    } else {
      restartChannel(to: remote, because: evicted.cause)
    }
  }

  private func evict(_ holder: Holder) {
    switch holder {
    case .connection(let connection):
      let isUnread = 2 * connection.outputBytes > heldBytes(of: connection)
      for slot in connection.peer?.slots ?? [] { delivery.closeOrigin(of: slot.life) }
      refuse(connection, isUnread ? .unread : context.memory.failure)
      connection.abort()
    case .origin(let life):
      delivery.closeOrigin(of: life)
    case .mirror(let mirror):
      evict(mirror, because: context.memory.failure)
    case .relay(let remote):
      restartChannel(to: remote, because: context.memory.failure)
    }
  }

  private func heldBytes(of connection: Connection) -> Int {
    var bytes = connection.input.heldBytes + connection.outputBytes
    bytes += (connection.peer?.unreliableBytes ?? 0) + (connection.peer?.store?.heldBytes ?? 0)
    if case .link(let link) = connection.role { bytes += link.heldBytes }
    return connection.peer?.slots.reduce(bytes) { $0 + ($1.origin?.heldBytes ?? 0) } ?? bytes
  }

  /// By account, in an order that does not vary from run to run.
  private func holdings() -> [(account: Account, order: EvictionOrder<Holder>)] {
    var byAccount: [Account: [EvictionOrder<Holder>.Holding]] = [:]
    func add(_ holder: Holder, _ bytes: Int, to account: Account, isSpared: Bool = false) {
      if bytes > 0 { byAccount[account, default: []].append((holder, bytes, isSpared)) }
    }
    for connection in connections.all {
      add(.connection(connection), heldBytes(of: connection), to: connection.account)
    }
    let orphans = delivery.endpoints.all.values.compactMap {
      $0.slot == nil ? $0.origin as? LocalOrigin : nil
    }
    for origin in orphans.sorted(by: { $0.serial < $1.serial }) {
      add(.origin(origin.sender), origin.heldBytes, to: origin.account)
    }
    var mirrors: [MirrorOrigin] = []
    // A relay of 0.1 sends a batch whole. Of those that are arriving, the furthest on is spared.
    let furthest = federation.remotes.filter(\.isReachable).max {
      $0.arrivingBytes < $1.arrivingBytes
    }
    for remote in federation.remotes {
      let isSpared = remote === furthest && 2 * remote.arrivingBytes > remote.heldBytes
      add(.relay(remote), remote.heldBytes, to: accounts.relay, isSpared: isSpared)
      mirrors += (delivery.feeds(of: remote.runID)?.mirrors ?? [:]).values
    }
    for (account, all) in Dictionary(grouping: mirrors.filter { $0.heldBytes > 0 }, by: \.account) {
      for (mirror, bytes, isSpared) in all.weighedForEviction() {
        add(.mirror(mirror), bytes, to: account, isSpared: isSpared)
      }
    }
    return byAccount.map { ($0.key, EvictionOrder($0.value)) }
      .sorted { $0.account.service?.description ?? "" < $1.account.service?.description ?? "" }
  }
}
