import EightwayWire

/// The one conversation between two relays, whatever route it takes: a control stream, and a data
/// stream that never overtakes it. So a sender's record is always read before its messages.
struct Channel {
  enum Arrival {
    case nothing
    /// The other end has started over, so this end has too. The packet is to be given again.
    case restart
    /// The packet's payload is next in its stream.
    case segment
  }

  let epoch: Int
  private let flow: FlowLimits
  private var theirEpoch = 0
  private var owesEpoch = false
  var control: SegmentStream
  var data: SegmentStream

  /// `epoch` is higher than that of any earlier channel of this relay.
  init(epoch: Int, flow: FlowLimits) {
    (self.epoch, self.flow) = (epoch, flow)
    control = SegmentStream(isData: false, congestion: CongestionWindow(fixed: flow.congestion))
    data = SegmentStream(
      isData: true, congestion: CongestionWindow(slice: flow.slice, limit: flow.inFlight))
  }

  var isOpen: Bool { theirEpoch != 0 }
  var isIdle: Bool { control.isIdle && data.isIdle }
  var answerTime: Interval { max(control.congestion.answerTime, data.congestion.answerTime) }
  var answerDeadline: Instant { min(control.answerDeadline, data.answerDeadline) }

  mutating func delayAnswers(_ isDelaying: Bool) {
    (control.delaysAnswers, data.delaysAnswers) = (isDelaying, isDelaying)
  }

  func hasRoomForData(isSmall: Bool) -> Bool {
    data.waitingBytes < (isSmall ? data.congestion.ceiling : data.congestion.size)
      && control.waitingBytes < flow.congestion
  }

  mutating func receive(_ packet: Packet, at now: Instant) -> Arrival {
    guard packet.fromEpoch >= theirEpoch else { return .nothing }
    if packet.fromEpoch > theirEpoch, isOpen {
      self = Channel(epoch: epoch, flow: flow)
      return .restart
    }
    theirEpoch = packet.fromEpoch
    guard packet.toEpoch == epoch else {
      owesEpoch = true
      return .nothing
    }
    guard packet.needs <= control.received else { return .nothing }
    let isNext = packet.isData ? data.receive(packet, at: now) : control.receive(packet, at: now)
    return isNext ? .segment : .nothing
  }

  /// For a packet that `receive` has taken as a segment.
  mutating func frames(completedBy packet: Packet) throws(Failure) -> [ChannelFrame] {
    packet.isData
      ? try data.reader.all(ChannelFrame.self, in: packet.payload)
      : try control.reader.all(ChannelFrame.self, in: packet.payload)
  }

  /// Everything that is to be sent now.
  mutating func transmit(isProbing: Bool, at now: Instant, _ send: (Packet) -> Void) {
    let epochs = (epoch, theirEpoch)
    func stamp(_ packet: Packet?) {
      guard var packet else { return }
      (packet.fromEpoch, packet.toEpoch) = epochs
      send(packet)
    }
    if now >= answerDeadline || control.hasOutput || data.hasOutput {
      stamp(control.takeAnswer(at: now))
      stamp(data.takeAnswer(at: now))
    }
    // What is written in this turn has yet to be sent, and is not overdue.
    let isControlOverdue =
      control.isProbeDue(at: now) && (!isOpen || control.congestion.inFlight > 0)
    if exchange(&owesEpoch, with: false) || isProbing || isControlOverdue {
      stamp(control.probe(at: now))
    }
    guard isOpen else { return }
    control.seal(needs: 0)
    data.seal(needs: control.made)
    while let packet = control.nextSegment(at: now) { stamp(packet) }
    while !control.hasUnsent, let packet = data.nextSegment(at: now) { stamp(packet) }
    if isProbing && !data.isIdle || data.isProbeDue(at: now) { stamp(data.probe(at: now)) }
  }
}
