import EightwayWire

/// A relay that is linked to the world's first, and says whatever it is given.
package final class RawRelay {
  package let link: RawPeer
  private let runIDs: (ours: RelayRunID, theirs: RelayRunID)
  private let number: Int
  private var counts = [false: 0, true: 0]

  /// They are numbered in the order of their coming, as their channels' epochs are.
  package init(in world: World, number: Int = 1) {
    self.number = number
    link = RawPeer(in: world)
    runIDs = (RelayRunID(6 + number), link.becomeLink(key: world.relays[0].policy.linkKeys[0]))
    let name = try! DisplayName("raw \(number)")
    var state = LinkState(runID: runIDs.ours, id: link.signer.id, name: name)
    (state.neighbours, state.costs) = ([runIDs.theirs], [1])
    let greeting = [LinkFrame.identify(runID: runIDs.ours, name: name, port: 1), .state(state)]
    link.send(bytes: greeting.flatMap(\.encoded))
    send(.offer(Offer(clock: 0, services: nil, bridges: [])))
    precondition(!link.isClosed, "nothing that follows would reach the relay")
  }

  package func send(_ frame: ChannelFrame) { send(frame.encoded, isData: frame.isData) }

  package func send(_ bytes: [UInt8], isData: Bool) {
    counts[isData]? += 1
    var packet = Packet(.segment, isData: isData, number: counts[isData] ?? 0)
    (packet.to, packet.from) = (runIDs.theirs, runIDs.ours)
    (packet.toEpoch, packet.fromEpoch, packet.payload) = (number, 1, bytes)
    link.send(bytes: LinkFrame.packet(packet).encoded)
  }
}
