import EightwayWire

/// A lane is the way from one sender to one connected recipient. It is a state of their track.
extension Track {
  /// Nil unless it has a lane.
  var slot: Slot? {
    switch way {
    case .lane, .newLane: recipient.slot
    case .none, .feed: nil
    }
  }

  /// For a track that has been `reset`. It starts over: `open`, and then all that is unacknowledged.
  mutating func openLane(in origin: Origin) {
    guard recipient.slot != nil else { return }
    way = .newLane(opened: 0)
    wakeLane(for: .needsOpen, in: origin)
  }

  mutating func offerToLane(
    _ batch: Batch, number: Int, at position: ReplayLog.Position, in origin: Origin
  ) {
    guard !flags.contains(.isWaitingForRoom), let slot = recipient.slot else { return }
    guard slot.isReady, slot.client.cut(batch.bytes.count) == batch.bytes.count else {
      return wakeLane(for: [], in: origin)
    }
    slot.client.deliver(batch, number: number, lane: slot.lane(from: origin))
    next = position &+ 1
  }

  /// Returns false if it had to be shed. A feed takes it for all its tracks at once.
  mutating func offerUnreliable(_ batch: Batch, in origin: Origin) -> Bool {
    if case .feed = way { return true }
    guard origin.reaches.allows(batch.topic, by: reach) else { return true }
    guard let slot, !slot.isPaused, !flags.contains(.needsOpen) else { return false }
    if case .newLane(let opened) = way,
      UInt16(truncatingIfNeeded: origin.context.now.milliseconds) &- opened
        >= Limits.datagramDelay.milliseconds
    {
      way = .lane
    }
    let isKnown = if case .lane = way { true } else { false }
    return slot.client.offerUnreliable(
      batch, on: PeerConnection.Lane(number: slot.lane(from: origin), takesDatagrams: isKnown))
  }

  /// Writes the next frame that is due, and asks for another turn if more may follow.
  mutating func takeTurn(in origin: Origin) {
    guard flags.remove(.isWaitingForRoom) != nil, let slot else { return }
    if writeNext(to: slot, in: origin) { waitForRoom(on: slot, in: origin) }
  }

  mutating func wakeLane(for need: Flags, in origin: Origin) {
    guard let slot else { return }
    flags.formUnion(need)
    guard !flags.contains(.isWaitingForRoom) else { return }
    while slot.isReady {
      guard writeNext(to: slot, in: origin) else { return }
    }
    waitForRoom(on: slot, in: origin)
  }

  private mutating func waitForRoom(on slot: Slot, in origin: Origin) {
    let first = isOwing ? nextOwed(from: origin.log.index(of: next), in: origin) : nil
    guard first != nil || !flags.isDisjoint(with: [.needsOpen, .needsHurry]) else { return }
    let bytes = first.map { origin.log.cost(of: $0..<span(in: origin).upperBound) } ?? 0
    flags.formUnion(.isWaitingForRoom)
    slot.enqueue(origin, isSmall: bytes <= origin.context.flow.small)
  }

  private mutating func writeNext(to slot: Slot, in origin: Origin) -> Bool {
    let lane = slot.lane(from: origin)
    if flags.remove(.needsOpen) != nil {
      if case .newLane = way {
        way = .newLane(opened: UInt16(truncatingIfNeeded: origin.context.now.milliseconds))
      }
      slot.forgetSlices(of: origin)
      slot.client.send(
        .open(lane: lane, slot: slot.number, sender: origin.sender, floor: floor, isFirst: isFirst))
    } else if isOwing, let index = nextOwed(from: origin.log.index(of: next), in: origin) {
      next = origin.log.position(
        of: slot.deliver(index..<span(in: origin).upperBound, from: origin))
    } else if flags.remove(.needsHurry) != nil {
      slot.client.send(.hurry(lane: lane))
    } else {
      return false
    }
    return true
  }
}
