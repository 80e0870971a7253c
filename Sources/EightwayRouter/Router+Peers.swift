import EightwayWire

/// What each frame of an attached peer means. Those about membership become inputs of the member
/// table, and those about messages go straight to `Delivery`. A frame for a slot or a lane that is
/// gone was in flight at the same time as the news of that, and is ignored.
extension Router {
  /// `bytes` are what came after the frame.
  func handle(_ frame: PeerFrame, from client: PeerConnection, before bytes: inout ByteReader)
    throws(Failure)
  {
    switch frame {
    case .join(let request):
      try join(request, from: client)
    case .leave(let number):
      guard let slot = client.slot(numbered: number) else { return }
      // Those who lack some of its messages are told so, or a stream cut short would look whole.
      submit(.leave(slot.life, shortfalls: slot.origin?.shortfalls ?? []))
    case .merge(let number, let lives):
      if let slot = client.slot(numbered: number) { submit(.merge(slot.life, with: lives)) }
    case .info(let info):
      submit(directory.tell(client.peer, try info.asStatement()))

    case .send(let slot, let number, let audience, let batch):
      count(batch, from: client)
      guard let origin = origin(onSlot: slot, of: client) else { return }
      defer { origin.offerStored() }
      try origin.send(batch, number: number, to: audience)
      if number > 0 { try readBurst(from: &bytes, of: client, onSlot: slot, into: origin) }
    case .reuse(let slot, let number):
      try origin(onSlot: slot, of: client)?.reuse(number)
    case .store(.note(let slot, let note)):
      origin(onSlot: slot, of: client, isNoted: note.kind.isKeyed)?.note = note
    case .store(.moderate(let id, let slot, let request)):
      if let slot = client.slot(numbered: slot) { moderate(request, as: id, on: slot) }
    case .store(let request):
      try keeper.connection(of: client).handle(request)
    case .slice(let slot, let audience, let piece):
      guard let origin = client.slot(numbered: slot).map(delivery.origin),
        let batch = try origin.assemble(piece, number: 0)
      else { return }
      count(batch, from: client)
      try origin.send(batch, number: 0, to: audience)
    case .ack(let lane, let number):
      client.slot(ofLane: lane)?.acknowledge(number, lane: lane)
    case .track(let number, let ref, let life, let floor, let isFirst):
      guard let slot = client.slot(numbered: number) else { return }
      slot.tracksHeard += 1
      let origin = delivery.origin(on: slot)
      try delivery.track(
        life, as: ref, floor: floor, isFirst: isFirst,
        reach: table.reach(from: slot.life, to: life), from: origin)
    case .untrack(let slot, let ref):
      client.slot(numbered: slot)?.origin?.untrack(ref)
    case .flush(let slot):
      client.slot(numbered: slot)?.origin?.flush()
    case .pause(let slot, let isPaused):
      client.slot(numbered: slot)?.isPaused = isPaused

    case .datagrams(let token):
      expectDatagrams(on: client, with: token)
    case .mark(let number):
      client.send(.echo(number))
    case .echo(let number):
      client.echoed(number)
    case .ping, .probe:
      break
    case .hello, .proof, .attach:
      throw .violation("the handshake is over")
    }
  }

  /// Who pays for a frame, and so in which line it waits.
  func share(for frame: PeerFrame, from client: PeerConnection) -> Share {
    let account = client.connection.account
    switch frame {
    case .send(let slot, _, _, _), .track(let slot, _, _, _, _), .untrack(let slot, _),
      .flush(let slot), .pause(let slot, _), .reuse(let slot, _), .slice(let slot, _, _),
      .store(.note(let slot, _)):
      return client.slot(numbered: slot)?.session.share ?? account.lightShare
    case .store:
      return client.backlogShare
    case .ack(let lane, _):
      return client.slot(ofLane: lane)?.session.share ?? account.lightShare
    case .join(let request):
      let session = SessionID(service: client.peer.service, name: request.session)
      return delivery.endpoints[session]?.membershipShare ?? account.membershipShare
    case .leave(let slot), .merge(let slot, _):
      return client.slot(numbered: slot)?.session.membershipShare ?? account.lightShare
    case .info:
      return client.membershipShare
    case .echo where client.hasWaiting:
      return client.backlogShare
    case .datagrams, .ping, .probe, .mark, .echo, .hello, .proof, .attach:
      return account.lightShare
    }
  }

  /// Takes one datagram from a path that belongs to `connection`, or to none yet. Returns whose it is.
  package func receive(
    datagram: UnsafeRawBufferPointer, over path: any Transport, on connection: Connection?,
    now: Instant
  ) -> Connection? {
    begin(at: now)
    context.totals.receivedBytes += datagram.count
    connection?.peer?.meter.current.bytes += datagram.count
    var (input, reader, connection) = (
      ByteReader(datagram, pool: context.pool), FrameReader(), connection
    )
    while let frame = try? reader.next(PeerFrame.self, from: &input, limit: Limits.datagramBytes) {
      if case .probe(let token, _) = frame, connection == nil { connection = datagramTokens[token] }
      if let client = connection?.peer { handle(datagram: frame, over: path, from: client) }
    }
    return connection
  }

  /// Takes the TXT record of a peer's advert.
  package func discovered(_ txt: TXTRecord, now: Instant) {
    begin(at: now)
    guard let advert = directory.check(txt) else { return }
    let key = PendingInfo.Key(service: advert.service, id: advert.id)
    // Where all relays can see an advert, whichever passes it on first spares the others doing so.
    if directory.pending.isNews(advert.info, of: key, now: now) {
      federation.passOn(advert.info, of: key)
      submit(directory.learn(advert.info, of: key, name: try? DisplayName(advert.name)))
    } else {
      submit(directory.tell(peersOf: key, advert.info))
    }
    finishStep()
  }

  func expectDatagrams(on client: PeerConnection, with token: [UInt8]?) {
    if let old = client.datagrams.take() {
      datagramTokens[old.token] = nil
      old.close()
    }
    guard let token, datagramTokens[token] == nil else { return }
    (client.datagrams, datagramTokens[token]) = (DatagramPath(token: token), client.connection)
  }

  /// It gets an intake if anything is kept, or if the sender has to be told that nothing is.
  private func origin(onSlot number: Int, of client: PeerConnection, isNoted: Bool = false)
    -> LocalOrigin?
  {
    guard let slot = client.slot(numbered: number) else { return nil }
    let origin = delivery.origin(on: slot)
    guard origin.intake == nil, keeper.isKeeping || isNoted,
      let endpoint = delivery.endpoints[slot.life]
    else { return origin }
    endpoint.intake = endpoint.intake ?? Intake(for: client.peer.service, among: keeper.intakes)
    endpoint.intake?.attach(to: origin)
    return origin
  }

  private func join(_ request: JoinRequest, from client: PeerConnection) throws(Failure) {
    let peer = client.peer
    var request = request
    request.fields.role = peer.grant.pass?.role
    request.fields.pass = peer.grant.pass.flatMap { $0.name == nil ? nil : $0.id }
    var join = Join(
      request: request, peer: peer.run, attachment: peer.attachment, name: peer.name,
      info: peer.info, features: peer.features)
    let account = client.connection.account
    if !account.hasRoomForMember { join.shortage = context.memory.failure }
    do throws(Failure) {
      if table.members[join.life] == nil {
        try connections.limiter.countJoin(on: client.connection)
        // Each join is written to a whole roster, and that cannot wait for room.
        let isEager = client.joinRate.take(perSecond: 10, now: context.now) != nil
        if isEager, account.isShortOfOutput { throw context.memory.failure }
      }
    } catch {
      // Closing makes it try again later, but would disturb the sessions that it is in already.
      guard !join.isReturning, !client.slots.isEmpty else { throw error }
      return client.refuse(slot: request.slot, error)
    }
    guard client.slot(numbered: request.slot) == nil else {
      throw .violation("slot \(request.slot) is in use")
    }
    do {
      join.rights = try access.rights(of: peer, in: request.session)
      if join.rights?.isMuted == true { join.info = .unknown }
      try makeRoom(forPassOf: join)
    } catch {
      return client.refuse(slot: request.slot, error)
    }
    submit(.join(join))
  }

  private func handle(
    datagram frame: PeerFrame, over path: any Transport, from client: PeerConnection
  ) {
    if case .probe(let token, let hears) = frame, token == client.datagrams?.token {
      client.datagrams?.probed(over: path, hears: hears, now: context.now)
      client.connection.needsFlush()
    }
    guard case .send(_, _, let audience, let batch) = frame else { return }
    count(batch, from: client)
    let share = share(for: frame, from: client)
    let cost = FlowLimits.cost(batchBytes: batch.bytes.count, audience: audience)
    if scheduler.admit(share, for: client.meter) {
      send(datagram: frame, from: client)
    } else if client.connection.input.extraBytes < context.flow.batch {
      // UDP cannot be asked to wait, so a little is kept and the rest is shed.
      client.connection.input.extraBytes += cost
      client.connection.input.count()
      share.add(.datagram(client, frame, cost: cost))
    } else {
      context.drop(batch.count, because: .shed)
    }
    finishStep()
  }

  func send(datagram frame: PeerFrame, from client: PeerConnection) {
    guard case .send(let number, let tracks, let audience, let batch) = frame else { return }
    guard let slot = client.slot(numbered: number), slot.tracksHeard == tracks else {
      return context.drop(batch.count, because: .shed)
    }
    try? slot.origin?.send(batch, number: 0, to: audience)
  }

  func count(_ batch: Batch, from client: PeerConnection) {
    context.totals.messages += batch.count
    client.meter.current.messages += batch.count
  }
}

extension VersionedInfo {
  /// Info from a peer's own connection, where it is stated or not given at all.
  func asStatement() throws(Failure) -> VersionedInfo {
    guard source == .stated || self == .unknown else { throw .violation("info is not stated") }
    return self
  }
}
