import EightwayPeerCore
import EightwayWire

/// The real `PeerCore`, as a `ClientCore`.
package final class SwiftCore: ClientCore {
  package let core: PeerCore
  unowned let world: World
  let knowsKeeping: Bool
  var transfers: [SwiftTransfer] = []
  /// Each moves a share or a fetch on, and returns whether that is over.
  var storeWork: [() -> Bool] = []
  private var completions: [Ticket: RequestEnd] = [:]

  /// With nil for `features` it states none, as a client of 0.1.
  package init(_ name: DisplayName, features: Features? = .client, in world: World) {
    (self.world, knowsKeeping) = (world, features?.contains(.keeping) == true)
    core = PeerCore(name: name, run: world.random.next(), features: features, flow: world.flow)
  }

  package func setInfo(_ info: PeerInfo) { core.setInfo(info) }

  package func join(_ path: JoinPath, life: UInt64, options: LifeOptions) -> any ClientSession {
    SwiftSession(core.join(path, life: life, options: options).session, of: self)
  }

  package func attach(_ transport: any Transport, terms: Terms) {
    core.attach(transport, terms: terms, now: world.now)
  }

  package func receive(_ bytes: UnsafeRawBufferPointer) { core.receive(bytes, now: world.now) }
  package func closed(_ failure: Failure) { core.closed(failure, now: world.now) }
  package func fail(_ failure: Failure) { core.fail(failure) }

  package func endTurn() -> (failure: Failure, mayRetry: Bool)? {
    let loss = core.endTurn(now: world.now)
    for completion in core.takeCompletions() {
      completions.removeValue(forKey: completion.ticket)?(completion.failure)
    }
    return loss.map { ($0.failure, $0.mayRetry) }
  }

  package func advanceTransfers() {
    storeWork = exchange(&storeWork, with: []).filter { !$0() } + storeWork
    guard !transfers.isEmpty else { return }
    for transfer in transfers { transfer.advance() }
    transfers.removeAll(where: \.isOver)
  }

  package var wantsTurn: Bool { core.wantsTurn }
  package var nextDeadline: Instant { core.nextDeadline }

  /// A request that returns no ticket has ended already.
  func request(then: @escaping RequestEnd, _ make: () throws -> Ticket?) {
    do {
      guard let ticket = try make() else { return then(nil) }
      completions[ticket] = then
    } catch {
      then(error as? Failure)
    }
  }
}

final class SwiftSession: ClientSession {
  let session: SessionCore
  unowned let client: SwiftCore
  /// Those that its histories have given, by ID.
  var files: [String: Entry] = [:]

  init(_ session: SessionCore, of client: SwiftCore) {
    (self.session, self.client) = (session, client)
  }

  private var core: PeerCore { client.core }
  var mesh: Label? { session.mesh }
  var ending: Failure? { session.ending }
  var roster: [MemberSnapshot] { session.roster }

  func nextEvent() -> ClientEvent? {
    switch core.nextEvent(in: session) {
    case nil: nil
    case .invited(let invitation):
      .invited(
        SimInvitation(sender: invitation.sender, context: invitation.context, handle: invitation))
    case .offered(let incoming): .offered(run(incoming), from: incoming.sender)
    case let event?: .event(event)
    }
  }

  func send(
    _ bytes: [UInt8], topic: Topic, to scope: Scope, isReliable: Bool, then: @escaping RequestEnd
  ) {
    client.request(then: then) {
      try bytes.withUnsafeBytes {
        try core.send($0, topic: topic, to: scope, isReliable: isReliable, in: session)
      }
    }
  }

  func flush(then: @escaping RequestEnd) { client.request(then: then) { try core.flush(session) } }
  func leave() { _ = core.leave(session) }

  func invite(
    _ id: NodeID, foundBy browser: any ClientSession, context: [UInt8], timeout: Interval,
    then: @escaping RequestEnd
  ) {
    client.request(then: then) {
      try core.invite(
        id, foundBy: (browser as! SwiftSession).session, to: session, context: context,
        timeout: timeout, now: client.world.now)
    }
  }

  func accept(
    _ invitation: SimInvitation, from advertiser: any ClientSession, then: @escaping RequestEnd
  ) {
    client.request(then: then) {
      try core.accept(
        invitation.handle as! Invitation, from: (advertiser as! SwiftSession).session,
        into: session, now: client.world.now)
    }
  }

  func decline(_ invitation: SimInvitation) {
    session.decline(invitation.handle as! Invitation, Failure(.declined, ""))
  }

  func open(_ plan: TransferPlan, to id: NodeID) throws(Failure) -> any SimTransfer {
    try session.checkOpen()
    let size = plan.kind == .stream ? nil : plan.length
    return run(try session.transfers.open(named: plan.name, size: size, to: id))
  }

  private func run(_ transfer: Transfer) -> SwiftTransfer {
    client.transfers.append(SwiftTransfer(transfer, in: session.transfers, of: client))
    return client.transfers[client.transfers.count - 1]
  }
}
