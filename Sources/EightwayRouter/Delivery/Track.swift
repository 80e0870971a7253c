import EightwayWire

/// What one sender owes one recipient: a few cursors into the sender's replay log.
final class Track {
  let life: Life
  private let ref: Int
  private unowned let origin: Origin
  private var floor: Int
  private var isFirst: Bool
  /// Until the recipient is known, it must be assumed that every topic gets there.
  private var reach = Reach.everything

  /// May be ahead of the log: after a restart the recipient has what is still being resent.
  private(set) var acked = 0
  /// The oldest and the newest batch owed.
  private var held: Int?
  private var newest = 0
  private var lastProgress = Instant.zero
  private var isStuck = false

  private var slot: Slot?
  private var lane = 0
  /// The newest batch written to this slot.
  private var sent = 0
  private var needsOpen = false
  private var needsHurry = false
  private var isWaitingForRoom = false

  init(_ life: Life, ref: Int, floor: Int, isFirst: Bool, origin: Origin) {
    self.life = life
    self.ref = ref
    self.floor = floor
    self.isFirst = isFirst
    self.origin = origin
  }

  // MARK: The sender's side

  func offer(_ batch: Batch, number: Int) {
    guard number > floor, number > acked, reach.allows(batch.topic) else { return }
    newest = number
    if held == nil {
      hold(number)
      restartPatience()
    }
    guard let slot, !isWaitingForRoom else { return }
    guard slot.isReady else { return waitForRoom() }
    slot.connection.deliver(batch, number: number, lane: lane)
    sent = number
  }

  func offerUnreliable(_ batch: Batch) {
    guard reach.allows(batch.topic) else { return }
    guard let slot, !isWaitingForRoom, slot.isReady else {
      return origin.context.drop(batch.count, because: .shed)
    }
    slot.connection.deliver(batch, number: 0, lane: lane)
  }

  func hurry() {
    guard held != nil else { return }
    needsHurry = true
    wake()
  }

  /// A stuck recipient stays stuck, so the sender waits for it only once.
  func giveUp(floor: Int, isFirst: Bool) {
    origin.context.drop(owedMessages, because: .recipientStuck)
    self.floor = floor
    self.isFirst = isFirst
    hold(nil)
    needsOpen = true
    wake()
  }

  func end() {
    origin.context.drop(owedMessages, because: .recipientLeft)
    hold(nil)
    // The sender may have tracked this life anew by the time it reads an earlier `stuck`.
    setStuck(false)
    unbind()
  }

  var owedMessages: Int {
    guard let held else { return 0 }
    return sequence(first: held, next: nextOwed).reduce(0) { $0 + origin.log[$1].batch.count }
  }

  /// Since when an acknowledgement has been due, unless that has been reported already.
  var waitingSince: Instant? { held == nil || isStuck ? nil : lastProgress }

  func markStuck() {
    setStuck(true)
    if let slot { origin.context.notices.append(.stuck(slot.member.record)) }
  }

  // MARK: The recipient's side

  /// Starts over on a new slot: `open`, and then all that is unacknowledged.
  func bind(to slot: Slot?, reach: Reach) {
    unbind()
    self.reach = reach
    if let held { hold(nextOwed(after: held - 1)) }
    guard let slot else { return }
    self.slot = slot
    lane = slot.add(self)
    sent = 0
    needsOpen = true
    wake()
  }

  func unbind() {
    slot.take()?.remove(lane: lane, isWaiting: isWaitingForRoom)
    isWaitingForRoom = false
  }

  func acknowledge(_ number: Int) {
    guard number > acked else { return }
    acked = number
    setStuck(false)
    if let held, held <= number { hold(nextOwed(after: number)) }
    if held != nil { restartPatience() }
    origin.settle()
  }

  /// Writes the next frame that is due, and asks for another turn if more may follow.
  func takeTurn() {
    isWaitingForRoom = false
    if writeNext() { waitForRoom() }
  }

  private func wake() {
    guard let slot, !isWaitingForRoom else { return }
    while slot.isReady {
      guard writeNext() else { return }
    }
    waitForRoom()
  }

  private func waitForRoom() {
    isWaitingForRoom = true
    slot?.wait(self)
  }

  private func writeNext() -> Bool {
    guard let slot else { return false }
    if needsOpen {
      needsOpen = false
      let sender = origin.sender.life
      slot.send { .open(lane: lane, slot: $0, sender: sender, floor: floor, isFirst: isFirst) }
    } else if let held, let number = nextOwed(after: max(sent, held - 1)) {
      slot.connection.deliver(origin.log[number].batch, number: number, lane: lane)
      sent = number
    } else if needsHurry {
      needsHurry = false
      slot.connection.send(.hurry(lane: lane))
    } else {
      return false
    }
    return true
  }

  // MARK: Cursors

  /// `number` is at least `held - 1`, so all that is looked at is still in the log.
  private func nextOwed(after number: Int) -> Int? {
    stride(from: number + 1, through: newest, by: 1).first { candidate in
      let entry = origin.log[candidate]
      return entry.audience.includes(ref) && reach.allows(entry.batch.topic)
    }
  }

  private func hold(_ number: Int?) {
    origin.log.moveHold(from: held, to: number)
    held = number
  }

  private func restartPatience() {
    lastProgress = origin.context.now
    origin.expectProgress()
  }

  private func setStuck(_ isStuck: Bool) {
    guard isStuck != self.isStuck else { return }
    self.isStuck = isStuck
    origin.sender.slot?.send { .stuck(slot: $0, life: life, isStuck: isStuck, acked: acked) }
  }
}
