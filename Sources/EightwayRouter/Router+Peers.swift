import EightwayWire

/// What each frame of an attached peer means. Those about membership become inputs of the member
/// table, and those about messages go straight to `Delivery`. A frame for a slot or a lane that is
/// gone was in flight at the same time as the news of that, and is ignored.
extension Router {
  func handle(_ frame: PeerFrame, from client: PeerConnection) throws(Failure) {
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
      context.totals.messages += batch.count
      guard let origin = client.slot(numbered: slot).map(delivery.origin) else { return }
      try origin.send(batch, number: number, to: audience)
      if number > 0 { try checkMemory(of: origin) }
    case .ack(let lane, let number):
      for slot in client.slots { slot.lanes[lane]?.track.acknowledge(number) }
    case .track(let number, let ref, let life, let floor, let isFirst):
      guard let slot = client.slot(numbered: number) else { return }
      slot.tracksHeard += 1
      let origin = delivery.origin(on: slot)
      try delivery.track(
        life, as: ref, floor: floor, isFirst: isFirst,
        reach: table.reach(from: slot.life, to: life), from: origin)
      try checkMemory(of: origin)
    case .untrack(let slot, let ref):
      client.slot(numbered: slot)?.origin?.untrack(ref)
    case .flush(let slot):
      client.slot(numbered: slot)?.origin?.flush()
    case .pause(let slot, let isPaused):
      client.slot(numbered: slot)?.isPaused = isPaused

    case .datagrams(let token):
      expectDatagrams(on: client, with: token)
    case .ping, .probe:
      break
    case .hello, .proof, .attach:
      throw .violation("the handshake is over")
    }
  }

  /// Takes one datagram from a path that belongs to `connection`, or to none yet. Returns whose it is.
  package func receive(
    datagram: UnsafeRawBufferPointer, over path: any Transport, on connection: Connection?,
    now: Instant
  ) -> Connection? {
    context.now = now
    context.totals.receivedBytes += datagram.count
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
    context.now = now
    guard let advert = directory.check(txt) else { return }
    let key = PendingInfo.Key(service: advert.service, id: advert.id)
    // Where all relays can see an advert, whichever passes it on first spares the others doing so.
    if directory.pending.isNews(advert.info, of: key, now: now) {
      federation.passOn(advert.info, of: key)
      submit(directory.learn(advert.info, of: key, name: try? DisplayName(advert.name)))
    } else {
      submit(directory.tell(peersOf: key, advert.info))
    }
    drainWork()
  }

  func expectDatagrams(on client: PeerConnection, with token: [UInt8]?) {
    if let old = client.datagrams.take() {
      datagramTokens[old.token] = nil
      old.close()
    }
    guard let token, datagramTokens[token] == nil else { return }
    (client.datagrams, datagramTokens[token]) = (DatagramPath(token: token), client.connection)
  }

  private func join(_ request: JoinRequest, from client: PeerConnection) throws(Failure) {
    let peer = client.peer
    let join = Join(
      request: request, peer: peer.run, attachment: peer.attachment, name: peer.name,
      info: peer.info, features: peer.features)
    do {
      if table.members[join.life] == nil {
        try connections.limiter.countJoin(on: client.connection)
      }
    } catch {
      // Closing makes it try again later, but would disturb the sessions that it is in already.
      guard !join.isReturning, !client.slots.isEmpty else { throw error }
      return client.refuse(slot: request.slot, error)
    }
    guard client.slot(numbered: request.slot) == nil else {
      throw .violation("slot \(request.slot) is in use")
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
    guard case .send(let number, let tracks, let audience, let batch) = frame else { return }
    context.totals.messages += batch.count
    guard let slot = client.slot(numbered: number), slot.tracksHeard == tracks else {
      return context.drop(batch.count, because: .shed)
    }
    try? slot.origin?.send(batch, number: 0, to: audience)
  }

  /// Past the memory limit a sender that is over its allowance is closed with `busy`. That loses
  /// nothing: it still has every batch that is unconfirmed, and sends them again when it returns.
  private func checkMemory(of origin: LocalOrigin) throws(Failure) {
    guard origin.isExcessive else { return }
    delivery.closeOrigin(of: origin.sender)
    throw context.memory.failure
  }
}

extension VersionedInfo {
  /// Info from a peer's own connection, where it is stated or not given at all.
  func asStatement() throws(Failure) -> VersionedInfo {
    guard source == .stated || self == .unknown else { throw .violation("info is not stated") }
    return self
  }
}
