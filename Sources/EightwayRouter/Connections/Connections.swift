import EightwayWire

/// The open connections: their limits and their keep-alives.
final class Connections {
  enum Verdict {
    case alive
    case silent(Failure)
    /// It has not finished its handshake.
    case refused(Failure)
  }

  /// What is read at a time when the turn or the memory for waiting input has run out.
  private static let smallRead = 16 << 10

  let limiter: AdmissionLimiter
  let uploads: Uploads
  let delays = WriteDelays()
  private(set) var peerCount = 0

  private let context: Context
  private let scheduler: Scheduler
  private let relayAccount: Account
  private var open = BoundedMap<Connection, Void>(capacity: .max)
  private var keepAlives = Deadlines<Connection>()

  init(context: Context, scheduler: Scheduler, relayAccount: Account) {
    (self.context, self.scheduler, self.relayAccount) = (context, scheduler, relayAccount)
    (limiter, uploads) = (AdmissionLimiter(context: context), Uploads(context: context))
  }

  deinit { delays.removeAll() }

  /// Oldest first.
  var all: [Connection] { open.all.map(\.key) }
  var unordered: [Connection] { open.unorderedKeys }
  var count: Int { open.count }
  var nextKeepAlive: Instant { keepAlives.next }

  func open(_ transport: any Transport, address: String, isLeaf: Bool, as role: Connection.Role)
    -> Connection
  {
    let connection = Connection(
      over: transport, address: address, isLeaf: isLeaf, role: role, account: relayAccount,
      context: context, scheduler: scheduler, delays: delays)
    connection.input.extraBytes = context.flow.handshakeCost
    connection.input.count()
    transport.pace { [scheduler, memory = context.memory] in
      scheduler.hasTimeToRead && memory.used.input - memory.reserved < memory.limit / 16
        ? .max : Self.smallRead
    }
    open.insert((), for: connection)
    keepAlives.set(connection, to: connection.keepAlive() ?? context.now)
    return connection
  }

  /// Ends its handshake.
  func establish(_ connection: Connection, as role: Connection.Role, liveness: Connection.Liveness)
  {
    (connection.role, connection.liveness, connection.lastHeard) = (role, liveness, context.now)
    connection.input.extraBytes = 0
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
    if connection.peer != nil { peerCount -= 1 } else { context.linkChanges += 1 }
    let role = exchange(&connection.role, with: .closed(failure))
    connection.liveness = nil
    uploads.remove(connection)
    connection.input.removeAll()
    connection.needsFlush()
    limiter.leave(connection)
    keepAlives.cancel(connection)
    open.remove(connection)
    context.notices.append(.closed(address: connection.address, failure))
    return role
  }

  /// Looks at the next connection that is due, and pings it if it is to stay.
  func checkNext() -> (Connection, Verdict)? {
    guard let connection = keepAlives.takeDue(at: context.now) else { return nil }
    guard let next = connection.keepAlive() else {
      let cause = connection.isEstablished ? "silent for" : "no handshake within"
      let failure = Failure(.timeout, "\(cause) \(connection.timeout)")
      return (connection, connection.isEstablished ? .silent(failure) : .refused(failure))
    }
    connection.peer?.meter.advance(to: context.now)
    keepAlives.set(connection, to: next)
    return (connection, .alive)
  }

  /// Why it should go, if it holds memory that others need.
  func shortage(causedBy connection: Connection) -> Failure? {
    if connection.peer != nil, connection.isUnread, connection.account.isShortOfOutput {
      return .unread
    }
    return uploads.isStalled(connection) ? context.memory.failure : nil
  }
}

extension Failure {
  static let unread = Failure(.slow, "the peer is not reading, and memory is short (limits.memory)")
}
