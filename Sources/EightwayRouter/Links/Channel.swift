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

  /// While anything is unacknowledged, this is how soon a loss at its end is found.
  static let probeInterval = Interval.milliseconds(200)

  let epoch: Int
  private let window: Int
  private var theirEpoch = 0
  private var owesEpoch = false
  var control: SegmentStream
  var data: SegmentStream

  /// `epoch` is higher than that of any earlier channel of this relay.
  init(epoch: Int, window: Int) {
    self.epoch = epoch
    self.window = window
    control = SegmentStream(isData: false, window: window)
    data = SegmentStream(isData: true, window: window)
  }

  var isOpen: Bool { theirEpoch != 0 }
  var isIdle: Bool { control.isIdle && data.isIdle }
  var hasRoomForData: Bool { data.waitingBytes + control.waitingBytes < window }

  mutating func receive(_ packet: Packet) -> Arrival {
    guard packet.fromEpoch >= theirEpoch else { return .nothing }
    if packet.fromEpoch > theirEpoch, isOpen {
      self = Channel(epoch: epoch, window: window)
      return .restart
    }
    theirEpoch = packet.fromEpoch
    guard packet.toEpoch == epoch else {
      owesEpoch = true
      return .nothing
    }
    guard packet.needs <= control.received else { return .nothing }
    return (packet.isData ? data.receive(packet) : control.receive(packet)) ? .segment : .nothing
  }

  /// For a packet that `receive` has taken as a segment.
  mutating func frames(completedBy packet: Packet) throws(Failure) -> [ChannelFrame] {
    packet.isData
      ? try data.reader.all(ChannelFrame.self, in: packet.payload)
      : try control.reader.all(ChannelFrame.self, in: packet.payload)
  }

  /// Everything that is to be sent now.
  mutating func transmit(isProbing: Bool, _ send: (Packet) -> Void) {
    let epochs = (epoch, theirEpoch)
    func stamp(_ packet: Packet?) {
      guard var packet else { return }
      (packet.fromEpoch, packet.toEpoch) = epochs
      send(packet)
    }
    stamp(control.takeAnswer())
    stamp(data.takeAnswer())
    if exchange(&owesEpoch, with: false) || isProbing { stamp(control.probe) }
    guard isOpen else { return }
    control.seal(needs: 0)
    data.seal(needs: control.made)
    while let packet = control.nextSegment() { stamp(packet) }
    while !control.hasUnsent, let packet = data.nextSegment() { stamp(packet) }
    if isProbing, !data.isIdle { stamp(data.probe) }
  }
}
