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
    guard slot.isReady else { return waitForRoom(on: slot, in: origin) }
    slot.client.deliver(batch, number: number, lane: slot.lane(from: origin))
    next = position &+ 1
  }

  /// Returns false if it had to be shed. A feed takes it for all its tracks at once.
  mutating func offerUnreliable(_ batch: Batch, in origin: Origin) -> Bool {
    if case .feed = way { return true }
    guard origin.reaches.allows(batch.topic, by: reach) else { return true }
    guard let slot else { return false }
    if case .newLane(let opened) = way, !flags.contains(.needsOpen),
      UInt16(truncatingIfNeeded: origin.context.now.milliseconds) &- opened
        >= Limits.datagramDelay.milliseconds
    {
      way = .lane
    }
    let lane = slot.lane(from: origin)
    if case .lane = way, !slot.isPaused, slot.client.deliverAsDatagram(batch, lane: lane) {
      return true
    }
    guard slot.isReady else { return false }
    slot.client.deliver(batch, number: 0, lane: lane)
    return true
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
    flags.formUnion(.isWaitingForRoom)
    slot.enqueue(origin)
  }

  private mutating func writeNext(to slot: Slot, in origin: Origin) -> Bool {
    let lane = slot.lane(from: origin)
    if flags.remove(.needsOpen) != nil {
      if case .newLane = way {
        way = .newLane(opened: UInt16(truncatingIfNeeded: origin.context.now.milliseconds))
      }
      slot.client.send(
        .open(lane: lane, slot: slot.number, sender: origin.sender, floor: floor, isFirst: isFirst))
    } else if isOwing, let index = nextOwed(from: origin.log.index(of: next), in: origin) {
      slot.client.deliver(origin.log[index].batch, number: origin.log[index].number, lane: lane)
      next = origin.log.position(of: index + 1)
    } else if flags.remove(.needsHurry) != nil {
      slot.client.send(.hurry(lane: lane))
    } else {
      return false
    }
    return true
  }
}
