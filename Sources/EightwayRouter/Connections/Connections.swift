import EightwayWire

/// The open connections: their limits, their keep-alives, and which are due to be written.
final class Connections {
  /// A connection that has to go. If `isRefusal`, it is counted and logged as one.
  typealias Overdue = (connection: Connection, failure: Failure, isRefusal: Bool)

  let unflushed = FlushQueue<Connection>()
  let limiter: AdmissionLimiter
  private(set) var peerCount = 0

  private let context: Context
  private let delayedFlushes = DelayedFlushQueue()
  private var open = BoundedMap<Connection, Void>(capacity: .max)
  private var keepAlives = Deadlines<Connection>()

  init(context: Context) {
    self.context = context
    limiter = AdmissionLimiter(context: context)
  }

  /// Each holds the queue that holds it.
  deinit {
    unflushed.removeAll()
    delayedFlushes.removeAll()
  }

  /// Oldest first.
  var all: [Connection] { open.all.map(\.key) }
  var count: Int { open.count }
  var nextDeadline: Instant { min(keepAlives.next, delayedFlushes.deadline) }

  func open(_ transport: any Transport, address: String, isLeaf: Bool, as role: Connection.Role)
    -> Connection
  {
    let connection = Connection(
      over: transport, address: address, isLeaf: isLeaf, role: role, context: context,
      flushQueue: unflushed, delayedFlushes: delayedFlushes)
    open.insert((), for: connection)
    keepAlives.set(connection, to: connection.keepAlive() ?? context.now)
    return connection
  }

  /// Ends its handshake.
  func establish(_ connection: Connection, as role: Connection.Role, liveness: Connection.Liveness)
  {
    (connection.role, connection.liveness, connection.lastHeard) = (role, liveness, context.now)
    if connection.peer != nil { peerCount += 1 }
    limiter.established(connection)
    keepAlives.set(connection, to: context.now + liveness.heartbeat)
  }

  /// What is in its outbox is still written. Returns the role that it had.
  func close(_ connection: Connection, because failure: Failure, saysWhy: Bool) -> Connection.Role {
    guard !connection.isClosed else { return connection.role }
    if saysWhy {
      let passing: [Reason] = [.busy, .slow, .timeout, .shutdown, .superseded]
      connection.send(RelayFrame.close(failure, mayRetry: passing.contains(failure.reason)))
    }
    if connection.peer != nil { peerCount -= 1 }
    let role = exchange(&connection.role, with: .closed(failure))
    connection.liveness = nil
    _ = connection.reserveInput()
    connection.needsFlush()
    limiter.leave(connection)
    keepAlives.cancel(connection)
    open.remove(connection)
    context.notices.append(.closed(address: connection.address, failure))
    return role
  }

  /// Sends the pings and the delayed output that are due, until it meets a connection that has to go.
  func nextOverdue() -> Overdue? {
    delayedFlushes.release(at: context.now)
    while let connection = keepAlives.takeDue(at: context.now) {
      guard let next = connection.keepAlive() else {
        let cause = connection.isEstablished ? "silent for" : "no handshake within"
        let failure = Failure(.timeout, "\(cause) \(connection.timeout)")
        return (connection, failure, !connection.isEstablished)
      }
      if context.memory.isOutputOver, connection.peer != nil, connection.isUnread {
        return (connection, Failure(.slow, "the peer is not reading, and memory is short"), true)
      }
      keepAlives.set(connection, to: next)
    }
    return nil
  }

  /// The peers that have taken too long over a large frame, for which memory is reserved.
  var stalledUploads: [Connection] {
    all.filter {
      $0.reserved > context.flow.congestion && $0.peer != nil
        && context.now >= $0.frameStart + $0.timeout
    }
  }
}
