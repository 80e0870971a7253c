import EightwayWire

/// The course of a connection: accepted, admitted, attached to a peer, and closed.
final class Connections {
  private let context: Context
  private let directory: Directory
  private let membership: Membership
  private var open: [ObjectIdentifier: Connection] = [:]
  private var attachedCount = 0

  init(context: Context, directory: Directory, membership: Membership) {
    self.context = context
    self.directory = directory
    self.membership = membership
  }

  func accept(_ transport: any Transport, from address: String, admission: Admission) -> Connection
  {
    let connection = Connection(
      over: transport, address: address, admission: admission, context: context)
    open[ObjectIdentifier(connection)] = connection
    connection.timer = Timer { [unowned self, unowned connection] in keepAlive(connection) }
    keepAlive(connection)
    // Room for every peer to be dialling again while its old connection lingers.
    if open.count > 2 * context.policy.peerLimit { refuse(connection, atLimit) }
    return connection
  }

  /// Handles a frame from a connection that is not attached yet.
  func admit(_ connection: Connection, with frame: PeerFrame) throws(Failure) {
    guard case .admitting(var admission) = connection.phase, frame != .ping else { return }
    guard case .admitted(let admitted) = admission,
      case .attach(let run, let number, let name, let info) = frame
    else {
      connection.send(try admission.handle(frame, in: context))
      connection.phase = .admitting(admission)
      return
    }
    let statement = try info.asStatement()
    let peer = directory.peer(admitted, run: run, name: name)
    defer { directory.forgetIfIdle(peer) }
    let superseded = Failure(.superseded, "a newer connection of this peer took over")
    guard number > peer.attachment else { throw superseded }
    guard peer.connection != nil || attachedCount < context.policy.peerLimit else { throw atLimit }

    let older = peer.connection
    peer.connection = connection
    peer.attachment = number
    connection.phase = .attached(peer)
    connection.lastHeard = context.now
    attachedCount += 1
    if let older { close(older, saying: superseded) }
    peer.learn(statement)
  }

  func refuse(_ connection: Connection, _ failure: Failure) {
    guard !connection.isClosed else { return }
    context.notices.append(.refused(address: connection.address, failure))
    close(connection, saying: failure)
  }

  func close(_ connection: Connection, saying failure: Failure? = nil) {
    let peer = connection.peer
    discard(connection, saying: failure)
    guard let peer else { return }
    let isNewest = peer.connection === connection
    if isNewest { peer.connection = nil }
    for slot in connection.slots { membership.detach(slot.member, isSuperseded: !isNewest) }
    directory.forgetIfIdle(peer)
  }

  func discardAll(saying failure: Failure? = nil) {
    for connection in open.values {
      connection.peer?.connection = nil
      discard(connection, saying: failure)
    }
  }

  private var atLimit: Failure {
    Failure(.busy, "the relay has reached its limit of \(context.policy.peerLimit) peers")
  }

  private func discard(_ connection: Connection, saying failure: Failure?) {
    guard !connection.isClosed else { return }
    if let failure {
      let passing: [Reason] = [.busy, .slow, .timeout, .shutdown, .superseded]
      connection.send(.close(failure, mayRetry: passing.contains(failure.reason)))
    }
    if connection.peer != nil { attachedCount -= 1 }
    connection.phase = .closed
    connection.needsFlush()
    if let timer = connection.timer { context.timers.cancel(timer) }
    open[ObjectIdentifier(connection)] = nil
  }

  private func keepAlive(_ connection: Connection) {
    guard let timer = connection.timer, let next = connection.keepAlive() else {
      return close(connection, saying: Failure(.timeout, "silent for \(Connection.timeout)"))
    }
    context.timers.set(timer, to: next)
  }
}

extension VersionedInfo {
  /// Info from a peer's own connection, where it is stated or not given at all.
  func asStatement() throws(Failure) -> VersionedInfo {
    guard source == .stated || self == .unknown else { throw .violation("info is not stated") }
    return self
  }
}
