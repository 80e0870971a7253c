import EightwayWire

/// Tells this relay's peers of each roster change, and keeps every sender's tracks pointed at
/// wherever their recipients are. It only consumes changes, and never makes one.
final class Delivery {
  /// A change for more readers than this waits a little, so that one write carries many changes.
  private static let promptReaders = 64

  let endpoints: Endpoints
  private let context: Context
  private let origins: Origins
  private var relays: [RelayRunID: RelayFeeds] = [:]

  init(accounts: Accounts, context: Context) {
    (self.context, endpoints) = (context, Endpoints(accounts: accounts))
    origins = Origins(endpoints: endpoints)
  }

  /// Endpoints, slots and origins hold each other until they are closed.
  deinit {
    for relay in relays.values { relay.dropFeeds() }
    for endpoint in endpoints.all.values { close(endpoint) }
  }

  // MARK: Changes of membership

  /// The order is what keeps the promises: who has left, then the roster, and only then messages.
  func openSlot(
    _ request: JoinRequest, to seat: Seat, rights: Rights?, on connection: PeerConnection
  ) {
    guard let joiner = endpoints[seat.record.life], let session = joiner.session else { return }
    let slot = Slot(request, of: seat.record, at: joiner, in: session, on: connection)
    (joiner.slot, slot.rights) = (slot, rights)
    for departure in seat.departed { tell(joiner, of: departure) }
    for pairing in seat.roster {
      if let other = endpoints[pairing.other] { slot.list(other.record, reach: pairing.outbound) }
    }
    slot.allow(session.account.allowance(at: context.now, flow: context.flow))
    // The sender is about to repeat its tracks and all that is unconfirmed, as after a restart.
    let mayHold = connection.isPaced && !session.account.isShort(at: context.now)
    let held = mayHold ? (joiner.origin as? LocalOrigin)?.unconfirmed : nil
    slot.send { .joined(slot: $0, mesh: seat.record.mesh, held: held?.numbers) }
    closeOrigin(of: joiner)
    if let held, held.numbers != nil { _ = openOrigin(on: slot, holding: held) }
    for pairing in joiner.senders.isEmpty ? [] : seat.roster {
      route(from: endpoints[pairing.other], to: joiner, pairing.inbound)
    }
  }

  func apply(_ change: RosterChange) {
    switch change {
    case .hosted(let life, let session, let host):
      let endpoint = endpoints.place(life, in: session)
      close(endpoint)
      endpoint.host = host
    case .merged(let life, let session):
      let endpoint = endpoints.place(life, in: session)
      if let load = endpoint.session { endpoint.slot?.session = load }
    case .recorded(let record):
      endpoints[record.life]?.setRecord(record.encoded, memberCost: context.flow.memberCost)
    case .listed(let life, let readers):
      let record = endpoints[life]?.record ?? []
      tell(readers) { _, slot, reach in slot.list(record, reach: reach) }
    case .unlisted(let departure, let readers):
      tell(readers) { reader, _, _ in tell(reader, of: departure) }
    case .routed(let life, let pairings):
      guard let member = endpoints[life], member.origin != nil || !member.senders.isEmpty else {
        return
      }
      for pairing in pairings {
        let other = endpoints[pairing.other]
        route(from: other, to: member, pairing.inbound)
        route(from: member, to: other, pairing.outbound)
      }
    case .evicted(let life):
      slot(of: life)?.send {
        .ended(slot: $0, Failure(.moved, "the seat went to an earlier claim"))
      }
      slot(of: life)?.close()
    case .unmerged(let life, let other, let failure):
      slot(of: life)?.send { .unmerged(slot: $0, life: other, failure) }
    case .knocked(let life, let visitor):
      slot(of: life)?.send { .knock(slot: $0, life: visitor) }
    case .removed(let life, let failure):
      guard let endpoint = endpoints[life] else { return }
      endpoint.slot?.send { .ended(slot: $0, failure) }
      context.drop((endpoint.origin as? LocalOrigin)?.owedMessages ?? 0, because: .senderLeft)
      close(endpoint)
      endpoints.remove(endpoint)
    }
  }

  // MARK: Senders

  func slot(of life: Life) -> Slot? { endpoints[life]?.slot }

  func origin(on slot: Slot) -> LocalOrigin {
    slot.origin ?? openOrigin(on: slot, holding: HeldBatches())
  }

  /// `reach` is nothing for a life that this relay does not know, which may yet come.
  func track(
    _ life: Life, as ref: Int, floor: Int, isFirst: Bool, acked: Int = 0, reach: Reach,
    from origin: Origin
  ) throws(Failure) {
    if try origin.track(life, as: ref, floor: floor, isFirst: isFirst, acked: acked) {
      route(ref, of: origin, reach)
    }
    origin.settle()
  }

  func closeOrigin(of life: Life) { endpoints[life].map(closeOrigin) }

  var nextDeadline: Instant { min(origins.patience.next, origins.slices.next) }

  func checkNextOrigin() {
    origins.patience.takeDue(at: context.now)?.checkPatience()
    origins.slices.takeDue(at: context.now)?.shedSlices()
  }

  // MARK: Other relays

  func feeds(of relay: RelayRunID) -> RelayFeeds? { relays[relay] }

  /// For a channel that is new, or has started over.
  func openFeeds(to remote: RemoteRelay) {
    closeFeeds(of: remote.runID)
    relays[remote.runID] = RelayFeeds(to: remote, context: context)
  }

  /// The tracks are routed again as the members of that relay are claimed again.
  func closeFeeds(of runID: RelayRunID) {
    guard let relay = relays.removeValue(forKey: runID) else { return }
    relay.dropFeeds()
    for mirror in relay.mirrors.values { closeOrigin(of: mirror.sender) }
  }

  func openMirror(of life: Life, feed: Int, from relay: RelayFeeds) {
    guard let sender = endpoints[life], let session = sender.session else { return }
    closeOrigin(of: sender)
    if let other = relay.mirrors[feed] { closeOrigin(of: other.sender) }
    sender.origin = MirrorOrigin(
      of: life, in: session, feed: feed, from: relay, among: origins, context: context)
  }

  /// `write` puts a frame in a reader's outbox, and is given what that reader may send.
  @inline(__always)
  private func tell(_ readers: [Pairing], _ write: (Endpoint, Slot, Reach) -> Void) {
    let (all, isPrompt) = (endpoints.all, readers.count <= Self.promptReaders)
    for place in readers.indices {
      guard let reader = all[readers[place].other], let slot = reader.slot else { continue }
      write(reader, slot, readers[place].inbound)
      if isPrompt { slot.connection.needsFlush() } else { slot.connection.needsFlushSoon() }
    }
  }

  /// Puts `left` in its outbox.
  private func tell(_ reader: Endpoint, of departure: Departure) {
    guard let slot = reader.slot else { return }
    let acked = reader.origin.flatMap { origin in
      origin.ref(of: departure.life).flatMap { origin.tracks[$0]?.acked }
    }
    RelayFrame.left(
      slot: slot.number, life: departure.life, reason: departure.reason, acked: acked ?? 0,
      due: departure.due(to: reader.life)
    ).encode(to: &slot.connection.outbox)
  }

  private func route(from sender: Endpoint?, to recipient: Endpoint?, _ reach: Reach) {
    guard let origin = sender?.origin, let ref = recipient?.ref(in: origin) else { return }
    route(ref, of: origin, reach)
    origin.settle()
  }

  /// A recipient that the sender may not reach stays unknown, so that tracking it reveals nothing.
  private func route(_ ref: Int, of origin: Origin, _ reach: Reach) {
    guard var track = origin.tracks[ref] else { return }
    defer { origin.tracks[ref] = track }
    guard reach != .nothing, track.recipient.session != nil else { return track.unbind(in: origin) }
    if let relay = track.recipient.host.flatMap(feeds), let origin = origin as? LocalOrigin,
      relay.remote.shares(origin.session.id.service)
    {
      origin.bind(&track, to: relay, reach: reach)
    } else if track.slot == nil || reach != origin.reaches[track.reach] {
      track.reset(reach: reach, in: origin)
      track.openLane(in: origin)
    }
  }

  private func openOrigin(on slot: Slot, holding held: HeldBatches) -> LocalOrigin {
    let origin = LocalOrigin(on: slot, holding: held, among: origins, context: context)
    slot.origin = origin
    endpoints[slot.life]?.origin = origin
    return origin
  }

  private func closeOrigin(of sender: Endpoint) {
    sender.slot?.origin = nil
    sender.origin.take()?.close()
  }

  private func close(_ endpoint: Endpoint) {
    endpoint.slot?.close()
    closeOrigin(of: endpoint)
  }
}
