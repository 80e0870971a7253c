import EightwayWire

/// What one sender owes one recipient: a few cursors into the sender's replay log. The batches go
/// down a lane if the recipient is connected here, or a `Feed` if it is on another relay.
///
/// A full session has a million of these, so one is a value of 48 bytes in its origin's array.
/// That is why each method is given the origin, and why times and positions are cut short.
struct Track {
  enum Way {
    case none
    /// The time is when the lane was opened, while datagrams could still overtake that news.
    case newLane(opened: UInt16)
    case lane
    /// By its place among the origin's feeds.
    case feed(UInt16)
  }

  struct Flags: OptionSet {
    let rawValue: UInt8

    static let isFirst = Flags(rawValue: 1 << 0)
    /// `held`, `newest` and `next` mean something.
    static let isOwing = Flags(rawValue: 1 << 1)
    static let isStuck = Flags(rawValue: 1 << 2)
    static let needsOpen = Flags(rawValue: 1 << 3)
    static let needsHurry = Flags(rawValue: 1 << 4)
    static let isWaitingForRoom = Flags(rawValue: 1 << 5)
  }

  let recipient: Endpoint
  private(set) var floor: Int
  /// May be ahead of the log: after a restart the recipient has what is still being resent.
  private(set) var acked: Int
  /// The oldest and the newest batch owed, and the first that the lane has yet to consider.
  private var held: ReplayLog.Position = 0
  private var newest: ReplayLog.Position = 0
  var next: ReplayLog.Position = 0
  private var lastProgress: UInt32 = 0
  private let shortRef: UInt16
  /// Until the recipient is known, it must be assumed that every topic gets there.
  private(set) var reach = ReachTable.everything
  var way = Way.none
  var flags: Flags

  init(to recipient: Endpoint, ref: Int, floor: Int, isFirst: Bool, acked: Int) {
    (self.recipient, shortRef, self.floor, self.acked) = (recipient, UInt16(ref), floor, acked)
    flags = isFirst ? .isFirst : []
  }

  var ref: Int { Int(shortRef) }
  var life: Life { recipient.life }
  var isFirst: Bool { flags.contains(.isFirst) }
  var isOwing: Bool { flags.contains(.isOwing) }
  var isStuck: Bool { flags.contains(.isStuck) }

  func feed(in origin: Origin) -> Feed? {
    if case .feed(let place) = way { origin.feeds[Int(place)] } else { nil }
  }

  // MARK: The sender's side

  /// `burst` is the end of the log, and all its batches have one topic and one audience.
  mutating func offer(_ burst: Range<Int>, endingWith batch: Batch, number: Int, in origin: Origin)
  {
    guard number > floor, number > acked, origin.reaches.allows(batch.topic, by: reach) else {
      return
    }
    newest = origin.log.position(of: burst.upperBound - 1)
    if !isOwing {
      let first = burst.count == 1 ? 0 : origin.log.index(after: max(floor, acked))
      hold(max(first, burst.lowerBound), in: origin)
      restartPatience(in: origin)
    }
    switch way {
    case .lane, .newLane:
      guard burst.count == 1 else { return wakeLane(for: [], in: origin) }
      offerToLane(batch, number: number, at: newest, in: origin)
    case .feed: feed(in: origin)?.wake()
    case .none: break
    }
  }

  mutating func hurry(in origin: Origin) {
    guard isOwing else { return }
    wakeLane(for: .needsHurry, in: origin)
    feed(in: origin)?.flush()
  }

  /// A stuck recipient stays stuck, so the sender waits for it only once.
  mutating func giveUp(floor: Int, isFirst: Bool, in origin: Origin) {
    origin.dropping(self, because: .recipientStuck)
    self.floor = floor
    flags = isFirst ? flags.union(.isFirst) : flags.subtracting(.isFirst)
    hold(nil, in: origin)
    wakeLane(for: .needsOpen, in: origin)
    feed(in: origin)?.restate(self)
  }

  mutating func end(in origin: Origin) {
    origin.dropping(self, because: .recipientLeft)
    hold(nil, in: origin)
    // The sender may have tracked this life anew by the time it reads an earlier `stuck`.
    if flags.remove(.isStuck) != nil { origin.progressed(self, isStuckChanged: true) }
    unbind(in: origin)
    origin.reaches.release(reach)
  }

  /// Since when an acknowledgement has been due, unless that has been reported already. A recipient
  /// that is working through others' batches is not stuck, and one on another relay is judged
  /// there for as long as that relay answers.
  func waitingSince(in origin: Origin) -> Instant? {
    guard isOwing, !isStuck else { return nil }
    let now = origin.context.now.milliseconds
    let own = Instant(milliseconds: now - Int64(UInt32(truncatingIfNeeded: now) &- lastProgress))
    // The time that the way itself takes is not held against the recipient.
    if let slot {
      return max(own, slot.lastProgress) + (slot.connection.pacer?.window.answerTime ?? .zero) * 2
    }
    guard let remote = feed(in: origin)?.relay.remote else { return own }
    return max(own, remote.lastSignOfLife) + remote.channel.answerTime * 3
  }

  mutating func markStuck(in origin: Origin) {
    guard flags.insert(.isStuck).inserted else { return }
    origin.progressed(self, isStuckChanged: true)
    if let slot { origin.context.notices.append(.stuck(slot.record)) }
  }

  // MARK: The recipient's side

  /// Unbinds it, and gives up the batches that no longer reach the recipient.
  mutating func reset(reach new: Reach, in origin: Origin) {
    unbind(in: origin)
    origin.reaches.release(exchange(&reach, with: origin.reaches.retain(new)))
    hold(nextOwed(from: 0, in: origin), in: origin)
    next = held
  }

  mutating func unbind(in origin: Origin) {
    let feed = feed(in: origin)
    slot?.forgetSlices(of: origin)
    way = .none
    flags.subtract([.needsOpen, .needsHurry, .isWaitingForRoom])
    feed?.remove(self)
  }

  mutating func acknowledge(_ number: Int, in origin: Origin) {
    guard number > acked else { return }
    acked = number
    slot?.lastProgress = origin.context.now
    let wasStuck = flags.remove(.isStuck) != nil
    origin.progressed(self, isStuckChanged: wasStuck)
    guard isOwing else { return }
    let (old, end) = (span(in: origin), origin.log.index(after: number))
    hold(nextOwed(from: end, in: origin), in: origin)
    if origin.log.releasableCount > 0 { origin.release(old.clamped(to: 0..<end), had: self) }
    if isOwing { restartPatience(in: origin) }
  }

  func frame(feed: Int) -> ChannelFrame {
    .track(feed: feed, ref: ref, life: life, floor: floor, isFirst: isFirst, acked: acked)
  }

  // MARK: Cursors, as indices of the origin's log

  func isAddressed(_ batch: Batch, _ audience: Audience, in origin: Origin) -> Bool {
    audience.includes(ref) && origin.reaches.allows(batch.topic, by: reach)
  }

  /// The stretch of the log that has all that it is owed.
  func span(in origin: Origin) -> Range<Int> {
    isOwing ? origin.log.index(of: held)..<origin.log.index(of: newest) + 1 : 0..<0
  }

  func isOwed(_ index: Int, in origin: Origin) -> Bool {
    span(in: origin).contains(index)
      && isAddressed(origin.log[index].batch, origin.log[index].audience, in: origin)
  }

  func nextOwed(from start: Int, in origin: Origin) -> Int? {
    span(in: origin).clamped(to: start..<Int.max).first {
      isAddressed(origin.log[$0].batch, origin.log[$0].audience, in: origin)
    }
  }

  func shortfall(in origin: Origin) -> Shortfall? {
    let due = max(isFirst ? 0 : floor, span(in: origin).last.map { origin.log[$0].number } ?? 0)
    return due > acked ? Shortfall(recipient: life, number: due) : nil
  }

  /// At most: the batches for others that lie between its own are counted too.
  func owedBytes(in origin: Origin) -> Int { origin.log.cost(of: span(in: origin)) }

  private mutating func hold(_ index: Int?, in origin: Origin) {
    let old = isOwing ? origin.log.index(of: held) : nil
    origin.log.moveHold(from: old, to: index)
    guard let index else { return flags.subtract(.isOwing) }
    held = origin.log.position(of: index)
    if old == nil || origin.log.index(of: next) < index { next = held }
    flags.formUnion(.isOwing)
  }

  private mutating func restartPatience(in origin: Origin) {
    lastProgress = UInt32(truncatingIfNeeded: origin.context.now.milliseconds)
    origin.expectProgress()
  }
}
