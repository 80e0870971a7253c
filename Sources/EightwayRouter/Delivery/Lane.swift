import EightwayWire

/// The way from one sender to one connected recipient, and how far along it the writing has got.
final class Lane {
  unowned let track: Track
  let slot: Slot
  private let client: PeerConnection
  private let number: Int
  /// The newest batch written.
  private var sent = 0
  private var datagramsFrom = Instant.never
  private var needsOpen = false
  private var needsHurry = false
  private var isWaitingForRoom = false

  init(for track: Track, on slot: Slot) {
    self.track = track
    self.slot = slot
    client = slot.client
    number = slot.client.newLane()
    slot.lanes[number] = self
  }

  /// Tells the recipient the floor, ahead of any further batch.
  func open() {
    needsOpen = true
    wake()
  }

  func hurry() {
    needsHurry = true
    wake()
  }

  func offer(_ batch: Batch, number: Int) {
    guard !isWaitingForRoom else { return }
    guard slot.isReady else { return waitForRoom() }
    client.deliver(batch, number: number, lane: self.number)
    sent = number
  }

  /// Returns whether there was room for it.
  func offerUnreliable(_ batch: Batch) -> Bool {
    if !slot.isPaused, track.origin.context.now >= datagramsFrom,
      client.deliverAsDatagram(batch, lane: number)
    {
      return true
    }
    guard slot.isReady else { return false }
    client.deliver(batch, number: 0, lane: number)
    return true
  }

  /// Writes the next frame that is due, and asks for another turn if more may follow.
  func takeTurn() {
    isWaitingForRoom = false
    if writeNext() { waitForRoom() }
  }

  func close() {
    slot.lanes[number] = nil
    if isWaitingForRoom { slot.waiting.removeAll { $0 === self } }
  }

  private func wake() {
    guard !isWaitingForRoom else { return }
    while slot.isReady {
      guard writeNext() else { return }
    }
    waitForRoom()
  }

  private func waitForRoom() {
    isWaitingForRoom = true
    slot.waiting.append(self)
    client.hasWaiting = true
  }

  private func writeNext() -> Bool {
    if exchange(&needsOpen, with: false) {
      datagramsFrom = min(datagramsFrom, track.origin.context.now + Limits.datagramDelay)
      let sender = track.origin.sender
      slot.send {
        .open(lane: number, slot: $0, sender: sender, floor: track.floor, isFirst: track.isFirst)
      }
    } else if let entry = track.nextOwed(after: sent) {
      client.deliver(entry.batch, number: entry.number, lane: number)
      sent = entry.number
    } else if exchange(&needsHurry, with: false) {
      client.send(.hurry(lane: number))
    } else {
      return false
    }
    return true
  }
}
