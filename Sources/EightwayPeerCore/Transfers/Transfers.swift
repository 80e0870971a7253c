import EightwayWire

/// A life's streams and files. They travel as reliable signals, and so survive whatever messages
/// do. Each has its own credit, so one that is not being read holds up nothing else.
package final class Transfers {
  /// What is left for the session to do about a signal.
  enum Outcome {
    case done
    case offered(Incoming)
    /// The peer makes mistakes faster than they can be answered, and has to be refused.
    case overrun
  }

  static let chunk = 64_000
  static let firstCredit = 65_536
  /// How far a writer may run ahead of a reader that has begun to read.
  static let credit = 4 << 20
  /// From one peer, until they have been read or dropped.
  static let incomingLimit = 1024

  private let uplink: Uplink
  private let sendQueue: SendQueue
  private var peers: [Life: PeerTransfers] = [:]
  private var peerCount = 0
  private var lastID = 0
  /// Writers that have credit, and wait for room on the way.
  private var blocked: [Outgoing] = []
  private var creditsDue: [Incoming] = []
  /// How many peers have bytes on their way to them.
  private var busyPeers = 0
  /// When to look next for files that have stopped.
  private(set) var deadline = Instant.never

  init(uplink: Uplink, sendQueue: SendQueue) {
    self.uplink = uplink
    self.sendQueue = sendQueue
  }

  /// A `PeerTransfers` and its open transfers hold each other.
  deinit {
    for peer in peers.values {
      (peer.outgoing, peer.incoming, peer.offers, peer.acceptances) = ([:], [:], .init(), .init())
    }
  }

  // MARK: From the app

  package func open(named name: String, size: Int?, to id: NodeID) throws(Failure) -> Outgoing {
    guard name.utf8.count <= Limits.labelBytes else {
      throw .tooLarge("the name", bytes: name.utf8.count, limit: Limits.labelBytes)
    }
    try rights.checkTransfer(isStream: size == nil)
    let recipient = try sendQueue.recipient(id, topic: .none)
    guard recipient.snapshot.record.features.contains(.transfers) else {
      throw Failure(
        .unsupported,
        "the client of \(recipient.snapshot.record.name.text.quoted) takes no streams or files")
    }
    lastID += 1
    let transfer = Outgoing(id: lastID, name: name, size: size, peer: peer(recipient))
    transfer.peer.outgoing[lastID] = transfer
    if size == nil || transfer.peer.offers.enter(transfer, limit: uplink.flow.offeredFiles) {
      offer(transfer)
    }
    return transfer
  }

  /// Returns how many of the bytes were taken. If none, `wait` and try again.
  package func write(_ bytes: ArraySlice<UInt8>, to transfer: Outgoing, now: Instant)
    throws(Failure) -> Int
  {
    if let failure = transfer.failure { throw failure }
    guard !transfer.isEnded else { throw Failure(.invalid, "the stream has been closed") }
    var rest = bytes
    let peer = transfer.peer
    peer.congestion.age(to: now)
    while !rest.isEmpty, transfer.sent < transfer.limit, hasRoom(for: transfer) {
      // Each piece costs time, so small ones would slow a starved machine further.
      let paced = uplink.isStarved ? Self.chunk : min(peer.congestion.piece, Self.chunk)
      let piece = rest.prefix(min(paced, uplink.flow.window / 4, transfer.limit - transfer.sent))
      signal(.data(id: transfer.id, piece), about: transfer)
      transfer.sent += piece.count
      changeWindow(of: peer) { $0.send(piece.count, at: now) }
      rest = rest.dropFirst(piece.count)
    }
    if !rest.isEmpty, transfer.sent < transfer.limit, !exchange(&transfer.isBlocked, with: true) {
      blocked.append(transfer)
    }
    return bytes.count - rest.count
  }

  /// A file is then waited for until it `isDone`.
  package func end(_ transfer: Outgoing, digest: [UInt8] = []) throws(Failure) {
    if let failure = transfer.failure { throw failure }
    guard !exchange(&transfer.isEnded, with: true) else { return }
    transfer.digest = digest
    guard !transfer.peer.offers.isWaiting(transfer) else { return }
    signal(.end(id: transfer.id, digest: digest), about: transfer)
    if transfer.size == nil { forget(transfer) }
  }

  /// Up to about `count` bytes: none at the end, and nil if it is to `wait`. The first call
  /// accepts a file, which gets its credit when few enough from that peer are running.
  package func read(_ transfer: Incoming, upTo count: Int) throws(Failure) -> [ArraySlice<UInt8>]? {
    var (chunks, before) = ([ArraySlice<UInt8>](), transfer.consumed)
    while transfer.consumed - before < count, let chunk = transfer.chunks.dequeue() {
      chunks.append(chunk)
      transfer.consumed += chunk.count
    }
    if let failure = transfer.failure, chunks.isEmpty { throw failure }
    let mayRun =
      transfer.size == nil || transfer.limit > 0
      || !transfer.isEnded
        && transfer.peer.acceptances.enter(transfer, limit: uplink.flow.acceptedFiles)
    if mayRun, transfer.limit - transfer.consumed < Self.credit * 3 / 4 { raiseLimit(of: transfer) }
    guard chunks.isEmpty else { return chunks }
    if transfer.isEnded, transfer.size == nil { forget(transfer) }
    return transfer.isEnded ? [] : nil
  }

  package func stored(_ transfer: Incoming) {
    if forget(transfer) { signal(.done(id: transfer.id), about: transfer) }
  }

  /// Ends it at both ends, unless it is over already.
  package func cancel(_ transfer: Transfer, _ failure: Failure) {
    guard isOpen(transfer) else { return }
    // Ahead of the next `open`, for which it makes room at the reader.
    if let transfer = transfer as? Outgoing {
      if !transfer.peer.offers.isWaiting(transfer) {
        signal(.abort(id: transfer.id, failure), about: transfer)
      }
    } else {
      signal(.reject(id: transfer.id, failure), about: transfer)
    }
    fail(transfer, failure)
  }

  /// The ticket is completed when anything about the transfer changes.
  package func wait(for transfer: Transfer) -> Ticket {
    transfer.waiters.append(uplink.newTicket())
    return transfer.waiters[transfer.waiters.count - 1]
  }

  // MARK: From the session

  func handle(_ signal: Signal, from member: RosterEntry) -> Outcome {
    let peer = peers[member.life]
    switch signal {
    case .open(let id, let size, let name): return admit(id, size: size, name: name, from: member)
    case .data(let id, let bytes): return peer?.incoming[id].map { take(bytes, for: $0) } ?? .done
    case .end(let id, let digest):
      guard let transfer = peer?.incoming[id] else { break }
      (transfer.isEnded, transfer.digest) = (true, digest)
      wakeWaiters(transfer)
    case .abort(let id, let failure): peer?.incoming[id].map { fail($0, failure) }
    case .reject(let id, let failure): peer?.outgoing[id].map { fail($0, failure) }
    case .credit(let id, let received, let limit):
      guard let transfer = peer?.outgoing[id],
        (transfer.received...transfer.sent).contains(received)
      else { break }
      arrived(received, of: transfer)
      transfer.limit = max(transfer.limit, limit)
      wakeWaiters(transfer)
    case .done(let id):
      guard let transfer = peer?.outgoing[id], transfer.isEnded else { break }
      arrived(transfer.sent, of: transfer)
      forget(transfer)
      transfer.isDone = true
    case .invite, .decline, .refuse, .resume: break
    }
    return .done
  }

  /// Ends what has not wholly arrived, with one life or with all.
  func interrupt(with life: Life?, _ failure: Failure) {
    for peer in life.map({ peers[$0].map { [$0] } ?? [] }) ?? Array(peers.values) {
      let incoming: [Transfer] = peer.incoming.values.filter { !$0.isEnded }
      // The newest first, or each that waits would be offered only to be aborted.
      for transfer in (incoming + peer.outgoing.values.map { $0 }).sorted(by: { $0.id > $1.id }) {
        cancel(transfer, failure)
      }
    }
  }

  /// Those under way that they rule out are ended.
  var rights = Rights() {
    didSet {
      for transfer in peers.values.flatMap(\.outgoing.values).sorted(by: { $0.id > $1.id }) {
        do { try rights.checkTransfer(isStream: transfer.size == nil) } catch {
          cancel(transfer, error)
        }
      }
    }
  }

  var isWaitingForWindow: Bool {
    !sendQueue.hasRoomForBulk && blocked.contains { $0.peer.member.stuckSince == nil }
  }

  func advance() {
    while !sendQueue.isBackedUp, let transfer = creditsDue.popLast() {
      transfer.isCreditDue = false
      guard !transfer.isEnded, transfer.failure == nil else { continue }
      signal(
        .credit(id: transfer.id, received: transfer.received, limit: transfer.limit),
        about: transfer)
    }
    if uplink.now >= deadline { explainWaits() }
    guard !blocked.isEmpty else { return }
    blocked.removeAll { transfer in
      if hasRoom(for: transfer) { wakeWaiters(transfer) }
      transfer.isBlocked = !transfer.waiters.isEmpty
      return !transfer.isBlocked
    }
  }

  private func admit(_ id: Int, size: Int?, name: String, from member: RosterEntry) -> Outcome {
    // Credit could not go back across a one-way bridge.
    guard member.reach.allows(.none), peers[member.life]?.incoming[id] == nil else {
      return .done
    }
    let transfer = Incoming(id: id, name: name, size: size, peer: peer(member))
    transfer.peer.incoming[id] = transfer
    guard transfer.peer.incoming.count > Self.incomingLimit else { return .offered(transfer) }
    return reject(
      transfer,
      Failure(.busy, "the reader has \(Self.incomingLimit) streams and files of this peer open"))
  }

  private func take(_ bytes: ArraySlice<UInt8>, for transfer: Incoming) -> Outcome {
    guard !transfer.isEnded,
      transfer.received + bytes.count <= min(transfer.limit, transfer.size ?? .max)
    else {
      return reject(transfer, .violation("the writer sent more than it may"))
    }
    if !bytes.isEmpty { transfer.append(bytes) }
    oweCredit(transfer)
    wakeWaiters(transfer)
    return .done
  }

  private func reject(_ transfer: Incoming, _ failure: Failure) -> Outcome {
    fail(transfer, failure)
    guard sendQueue.hasRoomForProvoked else { return .overrun }
    sendQueue.signal(
      .reject(id: transfer.id, failure), to: transfer.peer.member.life, isProvoked: true)
    return .done
  }

  private func hasRoom(for transfer: Outgoing) -> Bool {
    // No peer gets all the room, so one that stops leaves some for the others.
    let sharers = busyPeers + (transfer.peer.congestion.inFlight == 0 ? 1 : 0)
    transfer.peer.congestion.share(
      among: sharers, limit: max(uplink.flow.batch / 4, sendQueue.bulkLimit / (sharers + 1)))
    return transfer.peer.congestion.hasRoom && sendQueue.hasRoomForBulk
  }

  private func arrived(_ received: Int, of transfer: Outgoing) {
    let count = received - exchange(&transfer.received, with: received)
    if count > 0 { changeWindow(of: transfer.peer) { $0.arrive(count, at: uplink.now) } }
  }

  private func changeWindow(of peer: PeerTransfers, _ change: (inout CongestionWindow) -> Void) {
    busyPeers -= peer.congestion.inFlight.signum()
    change(&peer.congestion)
    busyPeers += peer.congestion.inFlight.signum()
  }

  private func explainWaits() {
    deadline = peers.isEmpty ? .never : uplink.now + .seconds(1)
    for peer in peers.values.sorted(by: { $0.serial < $1.serial }) {
      let all: [Transfer] = Array(peer.outgoing.values) + Array(peer.incoming.values)
      all.filter { $0.updateWait(isOnline: uplink.isOnline, roundTrip: uplink.roundTrip) }.sorted {
        $0.id < $1.id
      }
      .forEach(wakeWaiters)
    }
  }

  private func offer(_ transfer: Outgoing) {
    signal(.open(id: transfer.id, size: transfer.size, name: transfer.name), about: transfer)
    if transfer.isEnded { signal(.end(id: transfer.id, digest: transfer.digest), about: transfer) }
  }

  private func raiseLimit(of transfer: Incoming) {
    transfer.limit = transfer.consumed + Self.credit
    oweCredit(transfer)
  }

  private func isOpen(_ transfer: Transfer) -> Bool {
    transfer.peer.outgoing[transfer.id] === transfer
      || transfer.peer.incoming[transfer.id] === transfer
  }

  private func oweCredit(_ transfer: Incoming) {
    if !exchange(&transfer.isCreditDue, with: true) { creditsDue.append(transfer) }
    uplink.wantsTurn = true
  }

  private func fail(_ transfer: Transfer, _ failure: Failure) {
    forget(transfer)
    transfer.failure = failure
  }

  /// Returns whether it was still open.
  @discardableResult
  private func forget(_ transfer: Transfer) -> Bool {
    guard isOpen(transfer) else { return false }
    let peer = transfer.peer
    if let transfer = transfer as? Outgoing {
      peer.outgoing[transfer.id] = nil
      changeWindow(of: peer) { $0.forget(transfer.sent - transfer.received) }
      peer.offers.leave(transfer).map(offer)
    } else if let transfer = transfer as? Incoming {
      peer.incoming[transfer.id] = nil
      peer.acceptances.leave(transfer).map(raiseLimit)
    }
    if peer.outgoing.isEmpty, peer.incoming.isEmpty { peers[peer.member.life] = nil }
    wakeWaiters(transfer)
    return true
  }

  private func wakeWaiters(_ transfer: Transfer) {
    for ticket in exchange(&transfer.waiters, with: []) { uplink.complete(ticket) }
  }

  private func signal(_ signal: Signal, about transfer: Transfer) {
    sendQueue.signal(signal, to: transfer.peer.member.life)
  }

  private func peer(_ member: RosterEntry) -> PeerTransfers {
    if let peer = peers[member.life] { return peer }
    peerCount += 1
    let peer = PeerTransfers(member, serial: peerCount, flow: uplink.flow)
    peers[member.life] = peer
    deadline = min(deadline, uplink.now + .seconds(1))
    return peer
  }
}
