import EightwayClient
import EightwayPlatform
import Foundation

/// An `MCSession` from its first use to `disconnect`. Apple's sessions name no service, so it has
/// a private session in each service that it is used with.
final class SessionEngine: @unchecked Sendable {
  struct Connected {
    let id: MCPeerID
    let member: Member
    let session: Session
  }

  private struct State {
    var sessions: [String: Session] = [:]
    var connecting: [PeerID: MCPeerID] = [:]
    var connected: [Connected] = []
    /// Those that are invited or accepted and have yet to arrive; false once the app has thought again.
    var expected: [PeerID: Bool] = [:]
    var isClosed = false
  }

  let queue: DispatchQueue
  let messages = Messages()
  let streams = OpenStreams()
  private weak var owner: MCSession?
  private let state = Locked(State())

  init(of owner: MCSession, queue: DispatchQueue) { (self.owner, self.queue) = (owner, queue) }

  var connected: [Connected] { state.withLock { $0.connected } }

  func peer(_ id: MCPeerID) throws(MCError) -> Connected {
    guard let peer = state.withLock({ $0.connected.first { $0.id.id == id.id } }) else {
      throw MCError(.notConnected, "\(id) is not connected")
    }
    return peer
  }

  /// Only from a step of that hub.
  func session(in serviceEngine: ServiceEngine) async throws -> Session {
    if let session = state.withLock({ $0.sessions[serviceEngine.service] }) { return session }
    var options = try EightwaySettings.options
    options.certificate = try PeerCertificate(securityIdentity: owner?.securityIdentity)
    options.trust = { [weak self, weak serviceEngine] member in
      guard let self, let serviceEngine else { return false }
      return await askDelegate(member, in: serviceEngine)
    }
    let session = try await serviceEngine.peer.startSession(
      in: serviceEngine.service, options: options)
    try state.withLock { state in
      guard !state.isClosed else { throw MCError(.cancelled, "the session was disconnected") }
      state.sessions[serviceEngine.service] = session
    }
    Task { await read(session, in: serviceEngine) }
    return session
  }

  /// `attempt` returns once that peer is in the session.
  @discardableResult
  func connect(
    to id: MCPeerID, in serviceEngine: ServiceEngine,
    _ attempt: @escaping @Sendable (Session) async throws -> Void
  ) -> Task<Void, Never> {
    expect(id)
    queue.async { self.begin(id) }
    let (ready, continuation) = AsyncStream.makeStream(of: Session?.self)
    serviceEngine.then { continuation.yield(try? await self.session(in: serviceEngine)) }
    return Task {
      do {
        guard let session = await ready.first(where: { _ in true }) ?? nil else {
          throw CancellationError()
        }
        try await attempt(session)
      } catch { queue.async { self.end(id, unlessConnected: true) } }
    }
  }

  func expect(_ id: MCPeerID) { state.withLock { $0.expected[id.id] = true } }

  func turnAway(_ id: MCPeerID) {
    state.withLock { $0.expected[id.id]? = false }
    if let peer = try? peer(id) { peer.session.turnAway(peer.member) }
  }

  /// On the queue, for an invitation of this peer's that came to nothing.
  func invitationEnded(_ id: MCPeerID) {
    let isBusy = state.withLock {
      $0.isClosed || $0.connecting[id.id] != nil || $0.connected.contains { $0.id == id }
    }
    state.withLock { $0.expected[id.id] = nil }
    if !isBusy { report(id, .notConnected) }
  }

  /// What was sent before still arrives.
  func close() {
    let old = state.withLock { exchange(&$0, with: State(isClosed: true)) }
    for id in old.connected.map(\.id) + old.connecting.values {
      queue.async { self.report(id, .notConnected) }
    }
    streams.fail()
    for session in old.sessions.values {
      Task {
        await messages.drain()
        await streams.drain()
        await session.leave()
      }
    }
  }

  /// On the queue.
  func tell(_ body: (any MCSessionDelegate, MCSession) -> Void) {
    if let owner, let delegate = owner.delegate { body(delegate, owner) }
  }

  private func read(_ session: Session, in serviceEngine: ServiceEngine) async {
    var unseen = 0
    while let event = try? await session.events.makeAsyncIterator().next() {
      guard case .message(let message) = event else {
        await serviceEngine.tell { self.handle(event, in: session) }
        continue
      }
      queue.async { self.handle(event, in: session) }
      // Waiting for the delegate now and then is what slows a sender that is faster than the app.
      unseen += 4096 + message.data.count
      if unseen > 256 << 10 { unseen = await queue.run { 0 } }
    }
    state.withLock {
      if $0.sessions[serviceEngine.service] === session { $0.sessions[serviceEngine.service] = nil }
    }
    queue.async { for peer in self.connected where peer.session === session { self.end(peer.id) } }
  }

  private func askDelegate(_ member: Member, in serviceEngine: ServiceEngine) async -> Bool {
    let (answers, continuation) = AsyncStream.makeStream(of: Bool.self)
    let id = MCPeerID.of(member)
    await serviceEngine.tell { [self] in
      let answer = TrustAnswer(continuation)
      guard state.withLock({ $0.expected.removeValue(forKey: id.id) }) != false else { return }
      begin(id)
      guard let owner, let delegate = owner.delegate else { return answer.give(true) }
      delegate.session(
        owner, didReceiveCertificate: member.certificateObjects, fromPeer: id,
        certificateHandler: answer.give)
    }
    let isTrusted = await answers.first { _ in true } ?? false
    // One that has left meanwhile, or has refused this peer, is never heard of again.
    queue.asyncAfter(deadline: .now() + (isTrusted ? 1 : 0)) { [weak self] in
      let isHere = self?.state.withLock { $0.sessions[serviceEngine.service] }?.roster.contains {
        $0.id == member.id
      }
      if isHere != true { self?.end(id, unlessConnected: true) }
    }
    return isTrusted
  }

  // MARK: On the queue

  private func handle(_ event: Session.Event, in session: Session) {
    guard !state.withLock({ $0.isClosed }) else { return }
    switch event {
    case .joined(let member): add(member, in: session)
    case .left(let member, _): if isConnected(member) { end(MCPeerID.of(member)) }
    case .gap(let member), .undelivered(let member, _):
      // Apple's promise is all or not connected. Connecting again lets the app catch up.
      guard isConnected(member) else { return }
      end(MCPeerID.of(member))
      if session.roster.contains(where: { $0.life == member.life }) { add(member, in: session) }
    case .message(let message):
      guard let data = messages.assemble(message) else { return }
      tell { $0.session($1, didReceive: data, fromPeer: MCPeerID.of(message.sender)) }
    case .stream(let stream):
      tell {
        $0.session(
          $1, didReceive: PeerInputStream(stream), withName: stream.name,
          fromPeer: MCPeerID.of(stream.sender))
      }
    case .file(let file): receive(file)
    default: break
    }
  }

  private func isConnected(_ member: Member) -> Bool {
    state.withLock { $0.connected.contains { $0.member.life == member.life } }
  }

  private func begin(_ id: MCPeerID) {
    let isNew = state.withLock { state in
      !state.isClosed && !state.connected.contains { $0.id == id }
        && state.connecting.updateValue(id, forKey: id.id) == nil
    }
    if isNew { report(id, .connecting) }
  }

  private func add(_ member: Member, in session: Session) {
    let id = MCPeerID.of(member)
    begin(id)
    let isNew = state.withLock { state in
      guard state.connecting.removeValue(forKey: id.id) != nil else { return false }
      state.connected.append(Connected(id: id, member: member, session: session))
      return true
    }
    if isNew { report(id, .connected) }
  }

  private func end(_ id: MCPeerID, unlessConnected: Bool = false) {
    let wasKnown = state.withLock { state in
      guard !unlessConnected, let index = state.connected.firstIndex(where: { $0.id == id }) else {
        return state.connecting.removeValue(forKey: id.id) != nil
      }
      messages.forget(state.connected.remove(at: index).member)
      return true
    }
    if wasKnown, !unlessConnected { streams.fail(id.id) }
    if wasKnown { report(id, .notConnected) }
  }

  private func report(_ id: MCPeerID, _ state: MCSessionState) {
    tell { $0.session($1, peer: id, didChange: state) }
  }
}

/// A handler that is released uncalled counts as a no.
private final class TrustAnswer: Sendable {
  private let continuation: AsyncStream<Bool>.Continuation

  init(_ continuation: AsyncStream<Bool>.Continuation) { self.continuation = continuation }
  deinit { continuation.finish() }

  func give(_ answer: Bool) { continuation.yield(answer) }
}
