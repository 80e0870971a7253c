import EightwayWire

/// A life's streams and files. They travel as reliable signals, and so survive whatever messages
/// do. Each has its own credit, so one that is not being read holds up nothing else.
package final class Transfers {
  static let chunk = 64_000
  static let firstCredit = 65_536
  /// How far a writer may run ahead of a reader that has begun to read.
  static let credit = 4 << 20
  /// From one peer, until they have been read or dropped.
  static let incomingLimit = 1024

  private let uplink: Uplink
  private let requests: Requests
  private var partners: [Life: Partner] = [:]
  private var lastID = 0
  /// Writers that have credit, and wait for room on the way.
  private var blocked: [Outgoing] = []
  private var creditsDue: [Incoming] = []

  init(uplink: Uplink, requests: Requests) {
    self.uplink = uplink
    self.requests = requests
  }

  /// A partner and its open transfers hold each other.
  deinit {
    for partner in partners.values { (partner.outgoing, partner.incoming) = ([:], [:]) }
  }

  // MARK: From the app

  package func open(named name: String, size: Int?, to id: NodeID) throws(Failure) -> Outgoing {
    guard name.utf8.count <= Limits.labelBytes else {
      throw .tooLarge("the name", bytes: name.utf8.count, limit: Limits.labelBytes)
    }
    lastID += 1
    let transfer = Outgoing(
      id: lastID, name: name, size: size, partner: partner(try requests.recipient(id, topic: .none))
    )
    transfer.partner.outgoing[lastID] = transfer
    signal(.open(id: lastID, size: size, name: name), about: transfer)
    return transfer
  }

  /// Returns how many of the bytes were taken. If none, `wait` and try again.
  package func write(_ bytes: ArraySlice<UInt8>, to transfer: Outgoing, now: Instant)
    throws(Failure) -> Int
  {
    if let failure = transfer.failure { throw failure }
    guard !transfer.isEnded else { throw Failure(.invalid, "the stream has been closed") }
    var rest = bytes
    while !rest.isEmpty, transfer.sent < transfer.limit, hasRoom(for: transfer) {
      let piece = rest.prefix(
        min(
          transfer.partner.pace.pieceBytes, uplink.flow.window / 4, transfer.limit - transfer.sent))
      signal(.data(id: transfer.id, piece), about: transfer)
      transfer.sent += piece.count
      transfer.partner.pace.send(piece.count, at: now)
      rest = rest.dropFirst(piece.count)
    }
    if rest.count == bytes.count, transfer.sent < transfer.limit { blocked.append(transfer) }
    return bytes.count - rest.count
  }

  /// A file is then waited for until it `isDone`.
  package func end(_ transfer: Outgoing, digest: [UInt8] = []) throws(Failure) {
    if let failure = transfer.failure { throw failure }
    guard !exchange(&transfer.isEnded, with: true) else { return }
    signal(.end(id: transfer.id, digest: digest), about: transfer)
    if transfer.size == nil { forget(transfer) }
  }

  /// Up to about `count` bytes: none at the end, and nil if it is to `wait`. The first call accepts a file.
  package func read(_ transfer: Incoming, upTo count: Int) throws(Failure) -> [ArraySlice<UInt8>]? {
    var (chunks, before) = ([ArraySlice<UInt8>](), transfer.consumed)
    while transfer.consumed - before < count, let chunk = transfer.chunks.dequeue() {
      chunks.append(chunk)
      transfer.consumed += chunk.count
    }
    if let failure = transfer.failure, chunks.isEmpty { throw failure }
    if transfer.limit - transfer.consumed < Self.credit * 3 / 4 {
      transfer.limit = transfer.consumed + Self.credit
      oweCredit(transfer)
    }
    guard chunks.isEmpty else { return chunks }
    if transfer.isEnded, transfer.size == nil { forget(transfer) }
    return transfer.isEnded ? [] : nil
  }

  package func stored(_ transfer: Incoming) {
    if forget(transfer) { signal(.done(id: transfer.id), about: transfer) }
  }

  /// Ends it at both ends, unless it is over already.
  package func cancel(_ transfer: Transfer, _ failure: Failure) {
    guard forget(transfer) else { return }
    transfer.failure = failure
    signal(
      transfer is Outgoing ? .abort(id: transfer.id, failure) : .reject(id: transfer.id, failure),
      about: transfer)
  }

  /// The ticket is completed when anything about the transfer changes.
  package func wait(for transfer: Transfer) -> Ticket {
    transfer.waiters.append(uplink.newTicket())
    return transfer.waiters[transfer.waiters.count - 1]
  }

  // MARK: From the session

  /// Returns a transfer to offer the app, if the signal opens one.
  func handle(_ signal: Signal, from contact: Contact) -> Incoming? {
    let partner = partners[contact.life]
    switch signal {
    case .open(let id, let size, let name): return admit(id, size: size, name: name, from: contact)
    case .data(let id, let bytes): partner?.incoming[id].map { take(bytes, for: $0) }
    case .end(let id, let digest):
      guard let transfer = partner?.incoming[id] else { break }
      (transfer.isEnded, transfer.digest) = (true, digest)
      stir(transfer)
    case .abort(let id, let failure): partner?.incoming[id].map { fail($0, failure) }
    case .reject(let id, let failure): partner?.outgoing[id].map { fail($0, failure) }
    case .credit(let id, let received, let limit):
      guard let transfer = partner?.outgoing[id],
        (transfer.received...transfer.sent).contains(received)
      else { break }
      if received > transfer.received {
        transfer.partner.pace.arrive(received - transfer.received, at: uplink.now)
      }
      (transfer.received, transfer.limit) = (received, max(transfer.limit, limit))
      stir(transfer)
    case .done(let id):
      guard let transfer = partner?.outgoing[id], transfer.isEnded else { break }
      forget(transfer)
      (transfer.isDone, transfer.received) = (true, transfer.sent)
    case .invite, .decline, .refuse: break
    }
    return nil
  }

  /// Ends what has not wholly arrived, with one life or with all.
  func interrupt(with life: Life?, _ failure: Failure) {
    for partner in life.map({ partners[$0].map { [$0] } ?? [] }) ?? Array(partners.values) {
      let incoming: [Transfer] = partner.incoming.values.filter { !$0.isEnded }
      for transfer in (incoming + partner.outgoing.values.map { $0 }).sorted(by: { $0.id < $1.id })
      { cancel(transfer, failure) }
    }
  }

  var isWaitingForWindow: Bool {
    !requests.hasRoomForBulk && blocked.contains { $0.partner.contact.stuckSince == nil }
  }

  func advance() {
    while !requests.isBackedUp, let transfer = creditsDue.popLast() {
      transfer.isCreditDue = false
      guard !transfer.isEnded, transfer.failure == nil else { continue }
      signal(
        .credit(id: transfer.id, received: transfer.received, limit: transfer.limit),
        about: transfer)
    }
    guard !blocked.isEmpty else { return }
    blocked.removeAll { transfer in
      if hasRoom(for: transfer) { stir(transfer) }
      return transfer.waiters.isEmpty
    }
  }

  private func admit(_ id: Int, size: Int?, name: String, from contact: Contact) -> Incoming? {
    // Credit could not go back across a one-way bridge.
    guard contact.reach.allows(.none), partners[contact.life]?.incoming[id] == nil else {
      return nil
    }
    let transfer = Incoming(id: id, name: name, size: size, partner: partner(contact))
    transfer.partner.incoming[id] = transfer
    guard transfer.partner.incoming.count > Self.incomingLimit else { return transfer }
    cancel(
      transfer,
      Failure(.busy, "the reader has \(Self.incomingLimit) streams and files of this peer open"))
    return nil
  }

  private func take(_ bytes: ArraySlice<UInt8>, for transfer: Incoming) {
    guard !transfer.isEnded,
      transfer.received + bytes.count <= min(transfer.limit, transfer.size ?? .max)
    else {
      return cancel(transfer, .violation("the writer sent more than it may"))
    }
    if !bytes.isEmpty { transfer.append(bytes) }
    oweCredit(transfer)
    stir(transfer)
  }

  private func hasRoom(for transfer: Outgoing) -> Bool {
    transfer.partner.pace.hasRoom && requests.hasRoomForBulk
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
    let partner = transfer.partner
    if let transfer = transfer as? Outgoing {
      guard partner.outgoing.removeValue(forKey: transfer.id) != nil else { return false }
      partner.pace.forget(transfer.sent - transfer.received)
    } else {
      guard partner.incoming[transfer.id] === transfer else { return false }
      partner.incoming[transfer.id] = nil
    }
    if partner.outgoing.isEmpty, partner.incoming.isEmpty { partners[partner.contact.life] = nil }
    stir(transfer)
    return true
  }

  private func stir(_ transfer: Transfer) {
    for ticket in exchange(&transfer.waiters, with: []) { uplink.complete(ticket) }
  }

  private func signal(_ signal: Signal, about transfer: Transfer) {
    requests.signal(signal, to: transfer.partner.contact.life)
  }

  private func partner(_ contact: Contact) -> Partner {
    let partner = partners[contact.life] ?? Partner(contact)
    partners[contact.life] = partner
    return partner
  }
}
