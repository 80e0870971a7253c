import EightwayWire

/// A relay that is linked to the world's first, and says whatever it is given. It follows the
/// channel when that starts over, and acknowledges nothing.
package final class RawRelay {
  package let link: RawPeer
  /// What it has been sent on the control stream, since the channel last started.
  package private(set) var frames: [ChannelFrame] = []

  private let runIDs: (ours: RelayRunID, theirs: RelayRunID)
  private var offer = Offer(clock: 0, services: nil, bridges: [])
  private var readers = (link: FrameReader(), control: FrameReader())
  private var theirEpoch = 0
  private var received = 0
  /// The segments sent, by whether they are data. It is empty until the offer has been made.
  private var counts: [Bool: Int] = [:]

  /// Each needs a `number` of its own. One that `isReleased` has the features of 0.1.
  package init(in world: World, number: Int = 1, isReleased: Bool = false) {
    link = RawPeer(in: world)
    runIDs = (RelayRunID(6 + number), link.becomeLink(key: world.relays[0].policy.linkKeys[0]))
    if isReleased { offer.features = [] }
    link.onBytes = { [weak self] in self?.receive($0) }
    let name = try! DisplayName("raw \(number)")
    var state = LinkState(runID: runIDs.ours, id: link.signer.id, name: name)
    (state.neighbours, state.costs) = ([runIDs.theirs], [1])
    let greeting = [LinkFrame.identify(runID: runIDs.ours, name: name, port: 1), .state(state)]
    link.send(bytes: greeting.flatMap(\.encoded))
    send(.offer(offer))
    precondition(!frames.isEmpty, "nothing that follows would reach the relay")
  }

  package func send(_ frame: ChannelFrame) {
    if case .offer = frame, counts.isEmpty { counts = [false: 0, true: 0] }
    send(frame.encoded, isData: frame.isData)
  }

  package func send(_ bytes: [UInt8], isData: Bool) {
    if counts.isEmpty { send(.offer(offer)) }
    counts[isData]? += 1
    var packet = Packet(.segment, isData: isData, number: counts[isData] ?? 0)
    (packet.to, packet.from) = (runIDs.theirs, runIDs.ours)
    (packet.toEpoch, packet.fromEpoch, packet.payload) = (theirEpoch, 1, bytes)
    link.send(bytes: LinkFrame.packet(packet).encoded)
  }

  private func receive(_ bytes: [UInt8]) {
    for case .packet(let packet) in try! readers.link.all(LinkFrame.self, in: bytes)
    where packet.from == runIDs.theirs {
      if exchange(&theirEpoch, with: packet.fromEpoch) != packet.fromEpoch {
        (frames, readers.control, received, counts) = ([], FrameReader(), 0, [:])
      }
      guard packet.kind == .segment, !packet.isData, packet.number == received + 1 else { continue }
      received += 1
      frames += try! readers.control.all(ChannelFrame.self, in: packet.payload)
    }
  }
}
