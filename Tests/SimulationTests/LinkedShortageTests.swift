import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// A relay that has no room for what other relays send it.
@Suite struct LinkedShortageTests {
  /// A sender's first batch goes whatever the allowance, and together these are past the limit.
  @Test(arguments: [false, true])
  func sendersOnAnotherRelayTakeTurnsWhenTheirFirstBatchesDoNotFit(besideAStuckPeer: Bool) {
    var small = Policy()
    small.limits.memory = 20_000
    network(chain(of: 2), [Policy(), small], flow: .small) { world in
      let senders = (0..<24).map { world.seat("s\($0)") }
      let reader = world.seat("reader", at: [1])
      if besideAStuckPeer { world.seat("stuck", at: [1]).isReading = false }
      reader.isReading = false
      // Those with the largest batches have more to send, and the rest never give anyone up.
      for (place, sender) in senders.enumerated() {
        for number in 0..<(place < 18 ? 1 : 9) { sender.send("\(number)", padding: 1000 + place) }
      }
      world.run(for: .milliseconds(500))
      #expect(world.relays[1].router?.heldBytes ?? 0 <= 20_000)
      reader.isReading = true
      world.run(for: .seconds(30))
      #expect(reader.texts.count == 18 + 6 * 9)
      #expect(world.relays[1].hasPostponed && world.relays[1].restarts == [])
    }
  }

  @Test func smallSendersOnAnotherRelayDoNotWaitWhileLargeOnesTakeTurns() {
    var small = Policy()
    small.limits.memory = 300_000
    network(chain(of: 2), [Policy(), small]) { world in
      let senders = (0..<8).map { world.seat("s\($0)") }
      let stuck = world.seat("stuck", at: [1])
      let (near, far) = (
        world.seat("near", in: "chat/other"), world.seat("far", in: "chat/other", at: [1])
      )
      stuck.peer.wire?.down.budget = 0
      for sender in senders { sender.send("large", padding: 60_000) }
      for number in 1...30 {
        near.send("\(number)")
        world.run(for: .milliseconds(100))
        #expect(far.texts.count == number)
      }
      #expect(world.relays[1].hasPostponed)
    }
  }

  @Test func aRelayShortOfMemorySlowsSendersOnOtherRelaysAndKeepsItsChannel() {
    var small = Policy()
    small.limits.memory = 20_000
    network(chain(of: 2), [Policy(), small], flow: .small) { world in
      let senders = (0..<4).map { world.seat("s\($0)") }
      let (healthy, stuck) = (world.seat("healthy", at: [1]), world.seat("stuck", at: [1]))
      stuck.isReading = false
      for sender in senders { for number in 0..<9 { sender.send("\(number)", padding: 1000) } }
      world.settle()
      #expect(world.relays[1].router?.heldBytes ?? 0 <= 20_000)
      world.run(for: .seconds(3))
      #expect(healthy.texts.count == 36)
      #expect(world.relays[1].restarts == [])
    }
  }

  /// Opens feed 1, from a member of another relay to a life that this one has never heard of.
  func feedToAStranger(in world: World, isReleased: Bool = false) -> RawRelay {
    let (seat, other) = (world.seat("seat"), RawRelay(in: world, isReleased: isReleased))
    let lives = [1, 2].map { Life(peer: NodeID(high: 1, low: $0), number: 1) }
    let record = MemberRecord(
      life: lives[0], name: try! DisplayName("far"), session: seat.session, mesh: seat.mesh!,
      isAway: false, info: .unknown)
    other.send(.claim(Claim(record: record, attachment: 1, stamp: 1, birth: 1)))
    other.send(.open(feed: 1, sender: lives[0], attachment: 1))
    other.send(.track(feed: 1, ref: 0, life: lives[1], floor: 0, isFirst: true, acked: 0))
    return other
  }

  func batch(_ number: Int, bytes: Int = 1000) -> ChannelFrame {
    let batch = Batch([[UInt8](repeating: 0, count: bytes)])
    return .send(feed: 1, number: number, audience: .everyone, batch: batch)
  }

  @Test(arguments: [false, true])
  func aMirrorThatKeepsTooMuchForAnUnknownRecipientIsAskedForAgain(isReleased: Bool) {
    let world = World(policy: Policy().linked, flow: .small)
    let other = feedToAStranger(in: world, isReleased: isReleased)
    for number in 1...20 { other.send(batch(number)) }
    #expect(!world.relays[0].hasPostponed)
    for number in 21...30 { other.send(batch(number)) }
    world.run(for: .seconds(2))
    #expect(other.frames.contains(.reopen(feed: 1)) != isReleased)
    #expect(world.relays[0].restarts == (isReleased ? ["raw 1"] : []))
  }

  @Test func anUnknownRecipientExcusesNoOtherFault() {
    let world = World(policy: Policy().linked, flow: .small)
    let other = feedToAStranger(in: world)
    for number in [2, 1] { other.send(batch(number)) }
    #expect(world.relays[0].restarts == ["raw 1"])
  }

  @Test func ofWholeBatchesThatCannotAllArriveAtOnceTheFurthestOnIsSpared() {
    var policy = Policy().linked
    policy.limits.memory = 24_000
    let world = World(policy: policy, flow: .small)
    let others =
      [feedToAStranger(in: world, isReleased: true)]
      + (2...3).map { RawRelay(in: world, number: $0, isReleased: true) }
    let frame = batch(1, bytes: 11_000).encoded
    for (other, count) in zip(others, [10_000, 9000, 8000]) {
      other.send(Array(frame.prefix(count)), isData: true)
    }
    others[0].send(Array(frame.dropFirst(10_000)), isData: true)
    #expect(world.relays[0].restarts == ["raw 2"] && !world.relays[0].hasPostponed)
  }

  @Test func aBatchThatIsNearlyAllOfTheShortageCostsNoOtherRelayItsChannel() {
    var policy = Policy().linked
    policy.limits.memory = 10_000
    let world = World(policy: policy, flow: .small)
    let others = (1...2).map { RawRelay(in: world, number: $0, isReleased: true) }
    others[0].send(Array(batch(1, bytes: 11_000).encoded.prefix(10_500)), isData: true)
    #expect(world.relays[0].restarts == ["raw 1"])
  }
}

extension SimRelay {
  fileprivate var hasPostponed: Bool {
    notices.contains { if case .postponed = $0 { true } else { false } }
  }

  /// The names of the relays whose channels it has started over.
  fileprivate var restarts: [String] {
    notices.compactMap { if case .restarted(let name, _) = $0 { name.text } else { nil } }
  }
}
