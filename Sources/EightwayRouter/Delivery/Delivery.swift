import EightwayWire

/// Tells this relay's peers of each roster change, and keeps every sender's tracks pointed at
/// wherever their recipients are. It only consumes changes, and never makes one.
final class Delivery {
  /// A member's two ends: where its batches are kept, and where others' reach it.
  private struct Endpoint {
    let service: ServiceType
    /// Nil for a member of this relay, which has a slot while it is connected.
    let host: RelayRunID?
    var slot: Slot?
    var origin: Origin?
  }

  private let context: Context
  private let patience = PatienceDeadlines()
  private var endpoints: [Life: Endpoint] = [:]
  private var relays: [RelayRunID: RelayFeeds] = [:]

  init(context: Context) { self.context = context }

  /// Slots, lanes, tracks and origins hold each other until they are closed.
  deinit {
    for relay in relays.values { relay.dropFeeds() }
    for life in endpoints.keys { close(life) }
  }

  // MARK: Changes of membership

  /// The order is what keeps the promises: who has left, then the roster, and only then messages.
  func openSlot(_ request: JoinRequest, to seat: Seat, on connection: PeerConnection) {
    let (life, slot) = (seat.record.life, Slot(request, of: seat.record, on: connection))
    endpoints[life]?.slot = slot
    for departure in seat.departed { tell(life, of: departure) }
    for (record, pairing) in seat.roster { slot.list(record.encoded, reach: pairing.outbound) }
    slot.allow(context.allowance)
    slot.send { .joined(slot: $0, mesh: seat.record.mesh) }
    // The sender is about to repeat its tracks and all that is unconfirmed, as after a restart.
    closeOrigin(of: life)
    for (_, pairing) in seat.roster { route(from: pairing.other, to: life, pairing.inbound) }
  }

  func apply(_ change: RosterChange) {
    switch change {
    case .hosted(let life, let service, let host):
      close(life)
      endpoints[life] = Endpoint(service: service, host: host)
    case .listed(let record, let readers):
      let encoded = record.encoded
      for reader in readers { slot(of: reader.other)?.list(encoded, reach: reader.inbound) }
    case .unlisted(let departure, let readers):
      for reader in readers { tell(reader.other, of: departure) }
    case .routed(let life, let pairings):
      for pairing in pairings {
        route(from: pairing.other, to: life, pairing.inbound)
        route(from: life, to: pairing.other, pairing.outbound)
      }
    case .evicted(let life):
      slot(of: life)?.send {
        .ended(slot: $0, Failure(.moved, "the seat went to an earlier claim"))
      }
      closeSlot(of: life)
    case .unmerged(let life, let other, let failure):
      slot(of: life)?.send { .unmerged(slot: $0, life: other, failure) }
    case .removed(let life, let failure):
      slot(of: life)?.send { .ended(slot: $0, failure) }
      if let origin = endpoints[life]?.origin {
        for track in origin.allTracks { origin.dropping(track, because: .senderLeft) }
      }
      close(life)
      endpoints[life] = nil
    }
  }

  // MARK: Senders

  func slot(of life: Life) -> Slot? { endpoints[life]?.slot }
  var origins: some Sequence<Origin> { endpoints.values.lazy.compactMap(\.origin) }

  func origin(on slot: Slot) -> LocalOrigin {
    if let origin = slot.origin { return origin }
    let origin = LocalOrigin(on: slot, patience: patience, context: context)
    slot.origin = origin
    endpoints[slot.life]?.origin = origin
    return origin
  }

  /// `reach` is nothing for a life that this relay does not know, which may yet come.
  func track(
    _ life: Life, as ref: Int, floor: Int, isFirst: Bool, acked: Int = 0, reach: Reach,
    from origin: Origin
  ) throws(Failure) {
    let new = try origin.track(life, as: ref, floor: floor, isFirst: isFirst, acked: acked)
    if let new { route(new, reach) }
    origin.settle()
  }

  func closeSlot(of life: Life) { endpoints[life]?.slot.take()?.close() }

  func closeOrigin(of life: Life) {
    slot(of: life)?.origin = nil
    endpoints[life]?.origin.take()?.close()
  }

  var nextDeadline: Instant { patience.deadlines.next }

  func handleDeadlines() {
    while let origin = patience.deadlines.takeDue(at: context.now) { origin.checkPatience() }
  }

  // MARK: Other relays

  func feeds(of relay: RelayRunID) -> RelayFeeds? { relays[relay] }

  /// For a channel that is new, or has started over.
  func openFeeds(to remote: RemoteRelay) {
    closeFeeds(of: remote.runID)
    relays[remote.runID] = RelayFeeds(to: remote, window: context.flow.window)
  }

  /// The tracks are routed again as the members of that relay are claimed again.
  func closeFeeds(of runID: RelayRunID) {
    guard let relay = relays.removeValue(forKey: runID) else { return }
    relay.dropFeeds()
    for mirror in relay.mirrors.values { closeOrigin(of: mirror.sender) }
  }

  func openMirror(of life: Life, feed: Int, from relay: RelayFeeds) {
    guard let service = endpoints[life]?.service else { return }
    closeOrigin(of: life)
    if let other = relay.mirrors[feed] { closeOrigin(of: other.sender) }
    endpoints[life]?.origin = MirrorOrigin(
      of: life, in: service, feed: feed, from: relay, patience: patience, context: context)
  }

  private func tell(_ reader: Life, of departure: Departure) {
    guard let endpoint = endpoints[reader], let slot = endpoint.slot else { return }
    let acked = endpoint.origin?.track(of: departure.life)?.acked ?? 0
    let due = departure.shortfalls.first { $0.recipient == reader }?.number ?? 0
    slot.send {
      .left(slot: $0, life: departure.life, reason: departure.reason, acked: acked, due: due)
    }
  }

  private func route(from sender: Life, to recipient: Life, _ reach: Reach) {
    guard let origin = endpoints[sender]?.origin, let track = origin.track(of: recipient) else {
      return
    }
    route(track, reach)
    origin.settle()
  }

  /// A recipient that the sender may not reach stays unknown, so that tracking it reveals nothing.
  private func route(_ track: Track, _ reach: Reach) {
    guard reach != .nothing, let recipient = endpoints[track.life] else { return track.unbind() }
    if let origin = track.origin as? LocalOrigin, let relay = recipient.host.flatMap(feeds),
      relay.remote.shares(origin.service)
    {
      origin.bind(track, to: relay, reach: reach)
    } else {
      track.bind(to: recipient.slot, reach: reach)
    }
  }

  private func close(_ life: Life) {
    closeSlot(of: life)
    closeOrigin(of: life)
  }
}
