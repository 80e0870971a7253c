import EightwayWire

/// The way of bytes from a connection to a frame that is handled. A frame is handled at once if the
/// scheduler admits it. If not, it waits with all that follows it, and the connection is not read.
extension Router {
  package func receive(_ bytes: UnsafeRawBufferPointer, on connection: Connection, now: Instant) {
    guard !connection.isClosed, connection.input.ending == nil else { return }
    begin(at: now)
    // Bytes do not extend the time for a handshake, or trickling them would.
    if connection.isEstablished { connection.lastHeard = now }
    connection.input.lastRead = now
    context.totals.receivedBytes += bytes.count
    connection.peer?.meter.current.bytes += bytes.count
    let used = connection.input.wait == nil ? handleFrames(in: bytes, on: connection) : 0
    if !connection.isClosed, used < bytes.count { connection.input.unread.bytes += bytes[used...] }
    settleInput(of: connection)
  }

  package func closed(_ connection: Connection, because failure: Failure, now: Instant) {
    begin(at: now)
    end(connection, as: ConnectionInput.Ending(failure: failure, isTimeout: false))
  }

  /// Closing costs as much as a change of info in each of its sessions, so it waits its turn too.
  func end(_ connection: Connection, as ending: ConnectionInput.Ending) {
    guard !connection.isClosed, connection.input.ending == nil else { return }
    connection.input.ending = ending
    settleInput(of: connection)
  }

  /// Goes on with a connection that has waited.
  func resumeInput(of connection: Connection) {
    guard !connection.isClosed else { return }
    connection.input.wait = nil
    let (bytes, offset) = connection.input.unread
    let used = bytes.withUnsafeBytes {
      handleFrames(in: UnsafeRawBufferPointer(rebasing: $0[offset...]), on: connection)
    }
    guard !connection.isClosed else { return }
    connection.input.unread = offset + used < bytes.count ? (bytes, offset + used) : ([], 0)
    settleInput(of: connection)
  }

  /// Returns how many of the bytes it has used.
  private func handleFrames(in bytes: UnsafeRawBufferPointer, on connection: Connection) -> Int {
    var reader = ByteReader(bytes, pool: context.pool)
    do {
      while connection.input.wait == nil, try handleNext(from: &reader, on: connection) {
        finishStep()
      }
    } catch {
      refuse(connection, error)
      finishStep()
    }
    return bytes.count - reader.remaining
  }

  /// Returns false once there is no whole frame left, or the next has to wait.
  private func handleNext(from bytes: inout ByteReader, on connection: Connection) throws(Failure)
    -> Bool
  {
    switch connection.role {
    case .peer(let peer):
      return try handleNext(from: &bytes, of: peer)
    case .link(let link):
      guard bytes.remaining > 0, admit(connection, to: shares.links),
        let frame = try connection.read(LinkFrame.self, from: &bytes)
      else { return false }
      try handle(frame, on: link)
    case .admitting(let admission):
      guard bytes.remaining > 0, admit(connection, to: shares.handshakes),
        let frame = try connection.read(PeerFrame.self, from: &bytes)
      else { return false }
      try handshake(connection, at: admission, with: frame)
    case .greeting(let greeting):
      guard let frame = try connection.read(RelayFrame.self, from: &bytes) else { return false }
      greet(connection, at: greeting, with: frame)
    case .closed:
      return false
    }
    return true
  }

  /// A peer's frame is read first, since it says which session is to pay.
  private func handleNext(from bytes: inout ByteReader, of peer: PeerConnection) throws(Failure)
    -> Bool
  {
    let connection = peer.connection
    let size = connection.input.parked?.size ?? connection.input.reader.gatheredSize
    let before = bytes.remaining
    var frame = connection.input.parked.take()?.frame
    if frame == nil { frame = try connection.read(PeerFrame.self, from: &bytes) }
    guard let frame else {
      guard before > 0 else { return false }
      // Reading the parts of a large frame takes time too, and so does skipping unknown ones.
      scheduler.pay(as: connection.account.lightShare, for: peer.meter)
      scheduler.charge()
      if !scheduler.hasTimeToRead { connection.waitForTurn(in: connection.account.lightShare) }
      return false
    }
    if size > 0 { connections.uploads.finish(connection) }
    guard admit(connection, to: share(for: frame, from: peer)), isWithinRate(frame, from: peer)
    else {
      connection.input.parked = (frame, size + before - bytes.remaining)
      return false
    }
    try handle(frame, from: peer, before: &bytes)
    return true
  }

  /// Stores the small reliable batches that follow one, so that all are one step of work.
  func readBurst(
    from bytes: inout ByteReader, of peer: PeerConnection, onSlot slot: Int,
    into origin: LocalOrigin
  ) throws(Failure) {
    let (connection, end) = (peer.connection, bytes.remaining - Limits.segmentBytes)
    // The larger the session, the more each batch costs.
    for _ in 0..<Self.deliveriesPerBurst / max(1, origin.tracks.count) {
      let before = bytes.remaining
      guard before > end, bytes.startsWithSmallSend,
        let frame = try connection.read(PeerFrame.self, from: &bytes)
      else { return }
      guard case .send(slot, let number, let audience, let batch) = frame, number > 0,
        peer.limiter == nil || isWithinRate(frame, from: peer)
      else {
        connection.input.parked = (frame, before - bytes.remaining)
        return
      }
      count(batch, from: peer)
      try origin.send(batch, number: number, to: audience)
    }
  }

  private static let deliveriesPerBurst = 2048

  private func admit(_ connection: Connection, to share: Share) -> Bool {
    if scheduler.admit(share, for: connection.peer?.meter) { return true }
    connection.waitForTurn(in: share)
    return false
  }

  /// Once all that has come on it is handled or kept.
  private func settleInput(of connection: Connection) {
    guard !connection.isClosed else { return }
    if let ending = connection.input.ending, connection.input.wait != .turn {
      // A frame that waits for memory will never be whole now.
      connections.uploads.remove(connection)
      connection.input.removeAll()
      if admit(connection, to: connection.peer?.membershipShare ?? shares.handshakes) {
        close(connection, because: ending.failure, saysWhy: ending.isTimeout)
        return finishStep()
      }
    }
    connections.uploads.update(connection)
    if connection.input.wait == nil { connection.input.handledUntil = connection.input.lastRead }
    connection.input.count()
    connection.updateReading()
    if context.memory.isOver { relieveMemory() }
  }
}
