import EightwayWire

/// The end of a turn: the jobs that waited, the deadlines, and the writes, as far as its time goes.
extension Router {
  /// The transport's backlog has shrunk.
  package func drained(_ connection: Connection, now: Instant) {
    begin(at: now)
    if let peer = connection.peer { scheduler.pay(as: peer.backlogShare) }
    connection.needsFlush()
  }

  /// With time enough, it writes once to each connection, for all that the turn brought it.
  package func endTurn(now: Instant, isStarved: Bool = false) {
    begin(at: now)
    context.isStarved = isStarved
    scheduler.beginJobs()
    connections.delays.advance(to: now)
    repeat {
      scheduler.pay(as: shares.links)
      updateRoutes()
      announceReachableRelays()
      while let remote = federation.unflushed.next() { flush(remote) }
      finishStep()
      for chore in Chore.all { queueIfDue(chore) }
      while let job = scheduler.nextJob() { run(job) }
    } while !scheduler.isTurnOver && wantsTurn
    scheduler.endTurn()
  }

  /// Ask after each turn. Give it to an `Archive`, and then to `stored`. There is one at a time.
  package func takeStoreJob() -> StoreJob? { keeper.takeJob() }

  package func stored(_ job: StoreJob, now: Instant) {
    begin(at: now)
    scheduler.pay(as: choreShares[Chore.keeping.rawValue])
    keeper.finish(job)
    finishStep()
  }

  /// Whether work is left over, for which the last turn had no time.
  package var wantsTurn: Bool { hasWork || nextDeadline <= context.now }

  /// The same, but for deadlines.
  package var hasWork: Bool {
    scheduler.hasWork || !federation.unflushed.isEmpty || network.needsUpdate
  }

  package var nextDeadline: Instant { Chore.all.reduce(.never) { min($0, deadline(of: $1)) } }

  private func deadline(of chore: Chore) -> Instant {
    func now(if isDue: Bool) -> Instant { isDue ? context.now : .never }
    return switch chore {
    case .keepAlives: connections.nextKeepAlive
    case .delayedWrites: connections.delays.deadline
    case .uploads: now(if: connections.uploads.mayAdmitMore)
    case .info: directory.nextDeadline
    case .grace: table.deadlines.next
    case .patience: delivery.nextDeadline
    case .relays: federation.nextDeadline
    case .reviews: now(if: !table.reviews.isEmpty)
    case .expulsions: now(if: hasSuspects)
    case .allowances: now(if: !context.memory.tightened.isEmpty)
    case .mirrors: evictedMirrors.first?.due ?? .never
    case .status: now(if: !statusReaders.isEmpty)
    case .keeping: keeper.nextDeadline
    case .expiries: access.nextExpiryCheck
    case .rates: throttled.next
    case .sanctions: saving.retry
    }
  }

  private func queueIfDue(_ chore: Chore) {
    guard deadline(of: chore) <= context.now, !choreShares[chore.rawValue].hasJobs else { return }
    choreShares[chore.rawValue].add(.chore(chore))
  }

  private func run(_ job: Job) {
    switch job {
    case .write(let connection):
      guard connection.hasBulkOutput, isKeepingInTouch, let peer = connection.peer else {
        return flush(connection)
      }
      // Whoever writes must write all that is ahead, while everyone else's heartbeats would wait.
      scheduler.pay(as: peer.backlogShare)
      connection.needsFlush()
    case .read(let connection): resumeInput(of: connection)
    case .reclaim(let connection):
      if let failure = connections.shortage(causedBy: connection) { refuse(connection, failure) }
    case .datagram(let client, let frame, let cost):
      if !client.connection.isClosed { client.connection.input.extraBytes -= cost }
      client.connection.input.count()
      scheduler.pay(as: scheduler.payer, for: client.meter)
      send(datagram: frame, from: client)
    case .feed(let mirror, let frame, let cost):
      if !mirror.isClosed { mirror.queuedBytes -= cost }
      mirror.count()
      feed(mirror, frame)
    case .chore(let chore):
      step(chore)
      drainWork()
      queueIfDue(chore)
    }
    finishStep()
  }

  /// Whether the job in hand is a heartbeat or an acknowledgement, of which all peers have one line.
  private var isKeepingInTouch: Bool {
    scheduler.payer === choreShares[Chore.keepAlives.rawValue]
      || scheduler.payer === choreShares[Chore.delayedWrites.rawValue]
  }

  private func step(_ chore: Chore) {
    switch chore {
    case .keepAlives:
      switch connections.checkNext() {
      case (let connection, .refused(let failure))?: refuse(connection, failure)
      case (let connection, .silent(let failure))?:
        end(connection, as: ConnectionInput.Ending(failure: failure, isTimeout: true))
      case (let connection, .alive)?:
        if let peer = connection.peer, connections.shortage(causedBy: connection) != nil {
          // Its whole session is told of a close, and heartbeats must not wait behind that.
          peer.membershipShare.add(.reclaim(connection))
        }
        guard case .link(let link) = connection.role else { break }
        if connection.isLeaf { fleetWatch.check(link) } else { network.measure(link) }
      case nil: break
      }
    case .delayedWrites: connections.delays.release(at: context.now)
    case .uploads:
      for connection in connections.uploads.admitWaiting() {
        connection.waitForTurn(in: connection.account.lightShare)
      }
    case .info: submit(directory.handleNextDeadline())
    case .grace: submit(.deadline)
    case .patience: delivery.checkNextOrigin()
    case .relays: submit(federation.handleDeadlines(table))
    case .reviews: submit(.review)
    case .expulsions: checkNextSuspect()
    case .allowances: tellAllowances()
    case .mirrors: recallNextMirror()
    case .status: readStatus()
    case .keeping: keeper.step()
    case .expiries: endExpiredPasses()
    case .rates: resumeThrottled()
    case .sanctions: (saving.edition, saving.retry) = (-1, .never)
    }
  }

  private func flush(_ connection: Connection) {
    let isSmall = connection.peer?.hasSmallOutput == true
    let deferred =
      switch connection.role {
      case .peer(let peer): peer.flush()
      case .link(let link): link.flush()
      case .admitting, .greeting, .closed: connection.flush()
      }
    if connection.isOverloaded {
      refuse(connection, Failure(.slow, "the other end is not reading"))
    }
    finishStep(deferred: deferred)
    if isSmall { connections.delays.wrote(in: scheduler.lastCharge) }
  }
}
