import EightwayWire

/// The one conversation between two relays, whatever route it takes: a control stream, and a data
/// stream that never overtakes it. So a sender's record is always read before its messages.
final class Channel {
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
  private(set) var control: SegmentStream
  private(set) var data: SegmentStream
  private var coalescing = Coalescing()
  /// When the output that the last `transmit` kept back must go.
  private(set) var writeDeadline = Instant.never

  /// `epoch` is higher than that of any earlier channel of this relay.
  init(epoch: Int, flow: FlowLimits) {
    (self.epoch, self.flow) = (epoch, flow)
    (control, data) = Self.streams(flow)
  }

  var isOpen: Bool { theirEpoch != 0 }
  var isIdle: Bool { control.isIdle && data.isIdle }
  var answerTime: Interval { max(control.congestion.answerTime, data.congestion.answerTime) }
  var answerDeadline: Instant { min(control.answerDeadline, data.answerDeadline) }

  func delayAnswers(_ isDelaying: Bool) {
    (control.delaysAnswers, data.delaysAnswers) = (isDelaying, isDelaying)
  }

  /// What has been written is not to wait for more.
  func hurry() { coalescing.nextWrite = .zero }

  func hasRoomForData(isSmall: Bool) -> Bool {
    data.waitingBytes < (isSmall ? data.congestion.ceiling : data.congestion.size)
      && control.waitingBytes < flow.congestion
  }

  func receive(_ packet: Packet, at now: Instant) -> Arrival {
    guard packet.fromEpoch >= theirEpoch else { return .nothing }
    if packet.fromEpoch > theirEpoch, isOpen {
      (control, data) = Self.streams(flow)
      (theirEpoch, owesEpoch) = (0, false)
      return .restart
    }
    theirEpoch = packet.fromEpoch
    guard packet.toEpoch == epoch else {
      owesEpoch = true
      return .nothing
    }
    guard packet.needs <= control.received else { return .nothing }
    let stream = packet.isData ? data : control
    guard packet.isAnswer else {
      noteIfBulk(packet, at: now)
      return stream.receive(packet, at: now) ? .segment : .nothing
    }
    if let trip = stream.answered(by: packet, at: now), stream.delaysAnswers {
      coalescing.measured(trip, at: now)
    }
    return .nothing
  }

  /// For a packet that `receive` has taken as a segment.
  func frames(completedBy packet: Packet) throws(Failure) -> [ChannelFrame] {
    packet.isData
      ? try data.reader.all(ChannelFrame.self, in: packet.payload)
      : try control.reader.all(ChannelFrame.self, in: packet.payload)
  }

  /// Everything that is to be sent now.
  func transmit(isProbing: Bool, at now: Instant, _ send: (Packet) -> Void) {
    writeDeadline = !isProbing && mayWait(at: now) ? coalescing.nextWrite : .never
    guard writeDeadline == .never else { return }
    let epochs = (epoch, theirEpoch)
    func stamp(_ packet: Packet?) {
      guard var packet else { return }
      (packet.fromEpoch, packet.toEpoch) = epochs
      if packet.kind == .segment { coalescing.wrote(at: now) }
      noteIfBulk(packet, at: now)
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

  private func noteIfBulk(_ packet: Packet, at now: Instant) {
    if packet.isData, packet.payload.count > flow.slice / 2 { coalescing.carriedBulk(at: now) }
  }

  /// Only a little new output does. An answer that is due, or more to send, takes it along.
  private func mayWait(at now: Instant) -> Bool {
    now < coalescing.nextWrite && now < answerDeadline && control.delaysAnswers && !owesEpoch
      && !control.hasUnsent && !data.hasUnsent
      && (1..<flow.slice).contains(control.outbox.count + data.outbox.count)
  }

  private static func streams(_ flow: FlowLimits) -> (control: SegmentStream, data: SegmentStream) {
    let window = CongestionWindow(slice: flow.slice, limit: flow.inFlight)
    return (
      SegmentStream(isData: false, congestion: CongestionWindow(fixed: flow.congestion)),
      SegmentStream(isData: true, congestion: window)
    )
  }
}
