import EightwayWire

/// The course of a connection: opened, admitted, attached to a peer or made a link, and closed.
extension Router {
  /// `nonce` is fresh randomness, and `binding` the hash of the certificate that was presented.
  /// `doubt` is a reason to think that the peer has another binding, to be told if that proves so.
  package func accept(
    _ transport: any Transport, from address: String, nonce: [UInt8], binding: [UInt8],
    doubt: String? = nil, isLeaf: Bool = false, now: Instant
  ) -> Connection {
    begin(at: now)
    scheduler.pay(as: shares.handshakes)
    defer { finishStep() }
    let connection = connections.open(
      transport, address: address, isLeaf: isLeaf,
      as: .admitting(.awaitingHello(nonce: nonce, binding: binding, doubt: doubt)))
    let limiter = connections.limiter
    do {
      if let displaced = try limiter.enter(connection, among: connections.count) {
        refuse(displaced, limiter.crowded)
      }
    } catch {
      connection.role = .admitting(.turnedAway(error))
      if let oldest = limiter.turnAway(connection) { refuse(oldest, error) }
    }
    return connection
  }

  /// Starts a link on a connection that this relay has made to another, whose certificate has the
  /// hash `binding`. A *leaf* link carries no transit and is not flooded, so a fleet of any size
  /// can have them. Both ends must agree on that.
  package func link(
    over transport: any Transport, to address: String, nonce: [UInt8], binding: [UInt8],
    isLeaf: Bool = false, now: Instant
  ) throws(Failure) -> Connection {
    begin(at: now)
    guard let key = context.policy.linkKeys.first else {
      throw Failure(.badKey, "there is no link key")
    }
    let greeting = try LinkGreeting(key: key, nonce: nonce, binding: binding)
    let connection = connections.open(
      transport, address: address, isLeaf: isLeaf, as: .greeting(greeting))
    connection.send(PeerFrame.hello(greeting.hello))
    return connection
  }

  /// Handles a frame from a connection that has come in and is not established yet.
  func handshake(_ connection: Connection, at admission: Admission, with frame: PeerFrame)
    throws(Failure)
  {
    if frame != .ping { connection.timeHandshakeStep() }
    switch (admission, frame) {
    case (_, .ping):
      break
    case (_, .hello(let hello)) where connection.isLeaf && hello.role != Hello.linkRole:
      throw .violation("only relays may come this way")
    case (.admitted(let admitted), .attach(let run, let number, let name, let info, let features)):
      let statement = try info.asStatement()
      let grant = admitted.grant
      let terms = try grant.check(for: admitted.service, under: context.policy, date: context.date)
        .terms
      let run = PeerRun(service: admitted.service, id: admitted.id, run: run)
      // Its lives have their names and roles from the first.
      if let known = directory[run], known.grant.pass != grant.pass {
        throw .violation("one run cannot change its pass")
      }
      let client = try attach(
        connection, to: run, named: grant.pass?.name ?? name, number: number, told: admitted.terms)
      (client.peer.grant, client.peer.features) = (grant, features ?? .unstated)
      access.watch(client.peer)
      if features != nil { client.send(.features(.relay)) }
      if client.peer.features.contains(.pacing) { connection.pacer = Pacer(flow: context.flow) }
      if !announcedRelays.ids.isEmpty {
        client.send(.linked(announcedRelays.ids(for: run.service)))
      }
      client.tell(terms)
      submit(directory.tell(client.peer, statement))
    default:
      var admission = admission
      let step = try admission.handle(frame, in: context)
      connection.role = .admitting(admission)
      switch step {
      case .answer(let answer): connection.send(answer)
      case .verify(let check):
        connection.wait(for: .signature)
        signatureChecks.append((connection, check))
      }
      if case .link(let key) = admission { openLink(on: connection, key: key) }
    }
  }

  /// Run each, and give its result to `verified`.
  package func takeSignatureChecks() -> [(connection: Connection, check: SignatureCheck)] {
    exchange(&signatureChecks, with: [])
  }

  package func verified(_ connection: Connection, isValid: Bool, now: Instant) {
    guard case .admitting(var admission) = connection.role, connection.input.wait == .signature
    else { return }
    begin(at: now)
    scheduler.pay(as: shares.handshakes)
    do { connection.send(try admission.verified(isValid)) } catch {
      return refuse(connection, error)
    }
    connection.role = .admitting(admission)
    resumeInput(of: connection)
  }

  /// Handles a frame from a relay that this one has dialled.
  func greet(_ connection: Connection, at greeting: LinkGreeting, with frame: RelayFrame) {
    var greeting = greeting
    connection.timeHandshakeStep()
    do {
      guard let answer = try greeting.handle(frame, using: context.cryptography) else {
        return openLink(on: connection, key: greeting.key)
      }
      connection.role = .greeting(greeting)
      connection.send(answer)
    } catch {
      close(connection, because: error, saysWhy: false)
    }
  }

  func refuse(_ connection: Connection, _ failure: Failure) {
    guard !connection.isClosed else { return }
    if failure != .ownRelay { context.refused(connection.address, failure) }
    close(connection, because: failure)
  }

  func close(_ connection: Connection, because failure: Failure, saysWhy: Bool = true) {
    switch connections.close(connection, because: failure, saysWhy: saysWhy) {
    case .peer(let client): detach(client, because: failure)
    case .link(let link): network.closed(link, because: failure)
    case .admitting, .greeting, .closed: break
    }
  }

  /// Nobody is told of the members that this leaves: to their peers the relay has merely stopped.
  func closeAll(because failure: Failure, saysWhy: Bool) {
    for connection in connections.all {
      guard
        case .peer(let client) = connections.close(connection, because: failure, saysWhy: saysWhy)
      else { continue }
      client.peer.connection = nil
      for slot in client.slots { slot.close() }
      client.close()
      expectDatagrams(on: client, with: nil)
    }
  }

  func forgetIfIdle(_ peer: Peer) {
    guard peer.connection == nil, table.livesByPeer[peer.run] == nil else { return }
    directory.remove(peer)
    access.forget(peer)
  }

  private func attach(
    _ connection: Connection, to run: PeerRun, named name: DisplayName, number: Int,
    told terms: Terms
  ) throws(Failure) -> PeerConnection {
    let known = directory[run]
    guard number > known?.attachment ?? -1 else { throw .superseded }
    guard known != nil || connections.peerCount < context.policy.limits.peers else {
      throw context.policy.limits.peersFailure
    }
    let client = PeerConnection(
      of: known ?? directory.add(run, named: name), on: connection, told: terms)
    let older = exchange(&client.peer.connection, with: client)
    client.peer.attachment = number
    connection.move(to: accounts[run.service])
    connections.establish(connection, as: .peer(client), liveness: .peer)
    if let older { close(older.connection, because: .superseded) }
    return client
  }

  private func detach(_ client: PeerConnection, because failure: Failure) {
    let isNewest = client.peer.connection === client
    if isNewest { client.peer.connection = nil }
    expectDatagrams(on: client, with: nil)
    throttled.cancel(client.connection)
    // One that a reload has shut out is about to be expelled, and is not shown as away first.
    let isPassing =
      !isNewest
      || [.shutdown, .badKey, .unknownService, .forbidden, .expired].contains(failure.reason)
    for slot in client.slots {
      slot.close()
      submit(.connectionLost(slot.life, isReconnecting: isPassing))
    }
    client.close()
    forgetIfIdle(client.peer)
  }

  private func openLink(on connection: Connection, key: SharedKey) {
    connections.establish(
      connection, as: .link(network.open(connection, key: key)), liveness: .link)
  }
}
