import EightwayWire

/// Another relay, near or far, and the channel to it.
final class RemoteRelay: IdentityHashable {
  /// Control frames pile up while a relay is out of reach. Past this the channel starts over.
  private static let backlogLimit = 64 << 20

  /// While more than this waits on the control stream, changes of info wait too, and are merged.
  private static let busyControl = 16 << 10

  /// So many still count as a little, whose own answer may be late.
  private static let mostLateFrames = 16

  let runID: RelayRunID
  /// It changes with the relay's certificate.
  var id: NodeID
  let name: DisplayName
  var channel: Channel
  /// From its latest offer. It is kept when the channel starts over, since its members are too.
  var agreement: Agreement?
  /// Whether it has made its offer on this channel, and been told of this relay's members.
  var isInSync = false
  var isReachable = false
  /// Packets may have been lost, so the other end is asked at once what it has.
  var isProbeDue = true
  var unreliableBytes = 0
  var lastHeard: Instant
  /// One for each service that this relay keeps and shares with it.
  var stores: [RemoteStore] = []

  private let context: Context
  private let flushQueue: FlushQueue<RemoteRelay>
  private var isUnflushed = false
  private var charge: Charge
  private var lastFeed = 0
  /// The claims whose latest info it has yet to be sent.
  private var heldClaims = BoundedMap<Life, Claim>(capacity: .max)
  private var late = (frames: [ChannelFrame](), deadline: Instant.never)

  init(
    _ state: LinkState, channel: Channel, flushQueue: FlushQueue<RemoteRelay>, account: Account,
    context: Context
  ) {
    charge = Charge(.output, to: account)
    (runID, id, name, self.channel) = (state.runID, state.id, state.name, channel)
    (self.flushQueue, self.context, lastHeard) = (flushQueue, context, context.now)
  }

  var heldBytes: Int { charge.bytes }
  /// How much has come of a data frame that is not whole yet.
  var arrivingBytes: Int { channel.data.reader.gatheredSize }
  var isOverloaded: Bool { heldBytes > Self.backlogLimit }

  func count() {
    charge.set(
      channel.control.waitingBytes + channel.data.waitingBytes + channel.control.reader.gatheredSize
        + arrivingBytes + unreliableBytes)
  }

  /// A frame that is whole is counted where it goes next, so here it must stop counting at once.
  func frames(completedBy packet: Packet) throws(Failure) -> [ChannelFrame] {
    let before = arrivingBytes
    defer { if arrivingBytes < before { count() } }
    return try channel.frames(completedBy: packet)
  }

  func hasRoom(isSmall: Bool = false) -> Bool {
    isReachable && channel.hasRoomForData(isSmall: isSmall)
  }

  /// Whether it takes slices, and its mirrors release batches.
  var isPaced: Bool { agreement?.lacks.contains(.pacing) == false }

  var takesAllowances: Bool { agreement?.lacks.contains(.allowances) == false }

  var mayBeQuiet: Bool { agreement?.lacks.contains(.quiet) == false }

  /// How much of `count` bytes of a batch to send at a time. A slice leaves room in its segment.
  func cut(_ count: Int) -> Int {
    guard isPaced else { return count }
    return min(count, channel.data.congestion.cut(count, atMost: Limits.segmentBytes - 200))
  }

  /// When it was last known to be there. A relay that is only behind a slow link keeps answering
  /// probes, so its members are not taken for stuck.
  var lastSignOfLife: Instant { isReachable && channel.isIdle ? context.now : lastHeard }

  func shares(_ service: ServiceType) -> Bool { isInSync && agreement?.shares(service) == true }

  /// A number is never used again, even in a later channel.
  func newFeedNumber() -> Int {
    lastFeed += 1
    return lastFeed
  }

  func claim(_ claim: Claim, mayWait: Bool) {
    heldClaims.insert(claim, for: claim.record.life)
    if !mayWait || channel.control.waitingBytes < Self.busyControl {
      sendHeldClaim(of: claim.record.life)
    }
  }

  func sendHeldClaim(of life: Life) {
    if heldClaims.count > 0, let claim = heldClaims.remove(life) { send(.claim(claim)) }
  }

  func sendHeldClaimsWhileIdle() {
    while channel.control.waitingBytes < Self.busyControl, let life = heldClaims.oldest?.key {
      sendHeldClaim(of: life)
    }
  }

  func send(_ departure: Departure) {
    heldClaims.remove(departure.life)
    send(.gone(departure.life, departure.reason, shortfalls: departure.shortfalls))
  }

  /// When what waits for a ride must go.
  var nextFlush: Instant { min(late.deadline, channel.answerDeadline, channel.writeDeadline) }

  /// Where answers may be late, it waits as they do, and goes with whatever is sent next.
  func sendLate(_ frame: ChannelFrame) {
    guard channel.control.delaysAnswers, late.frames.count < Self.mostLateFrames else {
      return send(frame)
    }
    late.frames.append(frame)
    guard late.deadline == .never else { return }
    late.deadline = SegmentStream.lateDeadline(from: context.now)
    needsFlush()
  }

  /// All that waits for a ride goes in this turn.
  func hurry() {
    sendLateFramesNow()
    channel.hurry()
    needsFlush()
  }

  func sendAtOnce(_ frame: ChannelFrame) {
    send(frame)
    channel.hurry()
  }

  private func sendLateFramesNow() {
    guard late.deadline != .never else { return }
    late.deadline = .never
    for frame in late.frames { write(frame) }
    late.frames.removeAll(keepingCapacity: true)
  }

  func send(_ frame: ChannelFrame) {
    sendLateFramesNow()
    write(frame)
  }

  private func write(_ frame: ChannelFrame) {
    lastHeard = lastSignOfLife
    if frame.isData {
      frame.encode(to: &channel.data.outbox)
    } else {
      frame.encode(to: &channel.control.outbox)
    }
    needsFlush()
  }

  func needsFlush() {
    if !exchange(&isUnflushed, with: true) { flushQueue.add(self) }
  }

  /// Gives `send` the packets that are due.
  func flush(_ send: (Packet) -> Void) {
    if context.now >= nextFlush { sendLateFramesNow() }
    if context.isDraining { channel.hurry() }
    isUnflushed = false
    count()
    guard isReachable else { return }
    channel.transmit(isProbing: exchange(&isProbeDue, with: false), at: context.now, send)
  }

  /// Forgets all that was said on the channel. The other end is not told, as it does the same.
  func forgetChannel() {
    (isInSync, heldClaims, stores, late) = (false, BoundedMap(capacity: .max), [], ([], .never))
  }
}
