import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// Promise 10, on wires with a rate, a delay and jitter. Times here are the simulation's.
@Suite struct WeakLinkTests {
  enum Hop: CaseIterable { case down, up, link }

  static let paths = [
    [64, 200, 0], [256, 600, 0], [1000, 2000, 0], [1000, 200, 0], [4000, 200, 100],
  ]

  /// A sender, a reader and a third peer beside the sender, with one weak hop between them.
  func site(_ hop: Hop, _ path: [Int], _ story: (World, SimSeat, SimSeat, SimSeat) throws -> Void)
    rethrows
  {
    try scenario(Policy().linked) { world in
      world.addRelay(Policy().linked)
      world.link(0, to: 1)
      let (sender, other) = (world.addPeer("sender").join(), world.addPeer("other").join())
      let reader = world.addPeer("reader", at: [hop == .link ? 1 : 0]).join()
      let route = Route(kilobits: path[0], roundTrip: path[1], jitter: path[2], in: world)
      switch hop {
      case .down: reader.peer.route = route
      case .up: sender.peer.route = route
      case .link: world.links[0].route = route
      }
      world.run(for: .seconds(15))
      try story(world, sender, other, reader)
      #expect(world.peers.allSatisfy { $0.dials == 1 } && world.links[0].endings == [])
      #expect(
        !world.relays.flatMap(\.notices).contains { if case .stuck = $0 { true } else { false } })
    }
  }

  /// Sends a line at a time until `isDone`, and returns the longest that one took.
  func chat(from: SimSeat, to: SimSeat, in world: World, until isDone: () -> Bool) -> Interval {
    var longest = Interval.zero
    for number in 0..<1000 where !isDone() {
      let start = world.now
      from.send("chat \(number)", to: .peers([to.id]))
      world.run(for: .seconds(60)) { to.texts.suffix(2).contains("chat \(number)") }
      longest = max(longest, world.now - start)
      world.run(for: .milliseconds(170), until: isDone)
    }
    return longest
  }

  @Test(arguments: Hop.allCases, paths)
  func aLargeMessageFillsThePathAndOthersChatBesideIt(hop: Hop, path: [Int]) {
    site(hop, path) { world, sender, other, reader in
      let (start, bytes) = (world.now, min(4_000_000, path[0] * 125 * 30))
      var end: Instant?
      sender.send("large", padding: bytes, to: .peers([reader.id]))
      let delay = chat(from: other, to: reader, in: world) {
        if end == nil, reader.texts.suffix(3).contains("large") { end = world.now }
        return end != nil
      }
      #expect((end ?? .never) - start < Self.allowed(for: bytes, on: path))
      #expect(delay < .milliseconds(2 * path[1] + 1000))
    }
  }

  @Test(arguments: Hop.allCases, paths)
  func aFileFillsThePathAndItsSenderChatsBesideIt(hop: Hop, path: [Int]) throws {
    try site(hop, path) { world, sender, _, reader in
      let (start, bytes) = (world.now, min(3_000_000, path[0] * 125 * 20))
      let file = try sender.transfer(bytes, as: .file, to: reader.id)
      let delay = chat(from: sender, to: reader, in: world) { file.isOver }
      #expect(file.isWhole && world.now - start < Self.allowed(for: bytes, on: path))
      #expect(delay < .milliseconds(2 * path[1] + 1000))
    }
  }

  /// The time at 90% of the rate, and round trips for the window to grow.
  static func allowed(for bytes: Int, on path: [Int]) -> Interval {
    .milliseconds(bytes * 8 / path[0] * 10 / 9 + 10 * (path[1] + path[2]))
  }

  @Test(arguments: Hop.allCases, [100, 300, 600])
  func aPathThatBecomesLongerIsFilledAgain(hop: Hop, roundTrip: Int) {
    network(chain(of: 2)) { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
      let route = Route(kilobits: 2000, roundTrip: roundTrip, in: world)
      let peer = hop == .up ? sender.peer : reader.peer
      if hop == .link { world.links[0].route = route } else { peer.route = route }
      sender.send("large", padding: 3_000_000)
      world.run(for: Self.allowed(for: 3_000_000, on: [2000, roundTrip, 0]) + .seconds(2))
      #expect(reader.story == ["large"])
    }
  }

  @Test func chatPassesTwentySendersOfBulk() {
    site(.down, [256, 100, 0]) { world, _, other, reader in
      for number in 0..<20 {
        world.seat("bulk \(number)").send("large", padding: 30_000, to: .peers([reader.id]))
      }
      let delay = chat(from: other, to: reader, in: world) {
        reader.texts.count { $0 == "large" } == 20
      }
      #expect(delay < .milliseconds(1200))
    }
  }

  @Test(arguments: Hop.allCases)
  func unreliableMessagesAreFreshOrShedAndStarveNothing(hop: Hop) {
    site(hop, [256, 100, 0]) { world, sender, _, reader in
      var (seen, oldest) = (0, 0)
      // 1 Mbit/s for 10 s, with a reliable line each second.
      for tick in 0..<1000 {
        sender.send("\(tick)", padding: 1250, to: .peers([reader.id]), reliable: false)
        if tick % 100 == 0 { sender.send("\(tick)", to: .peers([reader.id])) }
        world.run(for: .milliseconds(10))
        for text in reader.events[seen...].compactMap(\.text) {
          oldest = max(oldest, tick - Int(text)!)
        }
        seen = reader.events.count
      }
      #expect(oldest < 120)
      #expect((200...300).contains(reader.texts.count))
    }
  }

  @Test(arguments: Hop.allCases)
  func aLargeMessageGoesOnFromWhereItWasAfterEachCut(hop: Hop) {
    network(chain(of: 2)) { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
      let route = Route(kilobits: 1000, roundTrip: 50, in: world)
      let peer = hop == .up ? sender.peer : reader.peer
      if hop == .link { world.links[0].route = route } else { peer.route = route }
      sender.send("large", padding: 2_000_000)
      sender.send("after")
      // It takes 16 s in all, and no connection lasts for 3.
      for _ in 0..<9 {
        world.run(for: .seconds(3))
        (hop == .link ? world.links[0].wire : peer.wire)?.cut()
      }
      #expect(reader.story == ["large", "after"])
    }
  }

  @Test(arguments: [false, true])
  func aSenderThatIsCutGoesOnWhileAnotherRecipientIsAway(isFile: Bool) throws {
    try scenario(.chat { $0.terms.grace = .seconds(120) }) { world in
      let (sender, reader, away) = (world.seat("sender"), world.seat("reader"), world.seat("away"))
      sender.peer.route = Route(kilobits: 1000, roundTrip: 50, in: world)
      away.peer.goAway()
      sender.send("large", padding: isFile ? 1_000_000 : 2_000_000)
      let file = isFile ? try sender.transfer(1_000_000, as: .file, to: reader.id) : nil
      for _ in 0..<10 {
        world.run(for: .seconds(3))
        sender.peer.wire?.cut()
      }
      #expect(reader.story == ["large"] && file?.isWhole != false)
      away.peer.comeBack()
      world.run(for: .seconds(3))
      #expect(away.story == ["large"])
    }
  }

  @Test(arguments: Hop.allCases)
  func anUnreliableMessageTooLargeToGoSoonIsShed(hop: Hop) {
    site(hop, [256, 100, 0]) { world, sender, _, reader in
      sender.send("too large", padding: 500_000, to: .peers([reader.id]), reliable: false)
      world.run(for: .seconds(3))
      sender.send("fits", padding: 20_000, to: .peers([reader.id]), reliable: false)
      world.run(for: .seconds(2))
      #expect(reader.story == ["fits"])
    }
  }

  @Test func thePartOfAnUnreliableMessageThatCameIsForgotten() {
    site(.up, [256, 100, 0]) { world, sender, _, _ in
      sender.send("too large", padding: 500_000, reliable: false)
      world.run(for: .seconds(3))
      let held = world.router!.heldBytes
      world.run(for: .seconds(6))
      #expect(held > 30_000 && world.router!.heldBytes < 3000)
    }
  }

  @Test func aLargeUnreliableMessageCountsOnceHoweverManyItWaitsFor() {
    var policy = Policy()
    policy.limits.memory = 8 << 20
    scenario(policy) { world in
      let (sender, readers) = (world.seat("sender"), (0..<14).map { world.seat("r\($0)") })
      sender.send("large", padding: 1 << 20, reliable: false)
      world.run(for: .seconds(1))
      #expect(readers.allSatisfy { $0.story == ["large"] && $0.peer.dials == 1 })
    }
  }

  @Test func bulkInOneSessionOfAClientLeavesRoomForItsOther() {
    site(.up, [256, 100, 0]) { world, sender, _, reader in
      let (talker, listener) = (sender.peer.join("chat/side"), world.seat("side", in: "chat/side"))
      world.run(for: .seconds(1))
      sender.send("large", padding: 500_000, to: .peers([reader.id]))
      let delay = chat(from: talker, to: listener, in: world) { !reader.texts.isEmpty }
      #expect(delay < .seconds(2))
    }
  }

  @Test func aClientWithoutTheFeatureGetsALargeMessageWhole() throws {
    try scenario { world in
      let released = world.addPeer(SwiftCore(try DisplayName("old"), features: nil, in: world))
        .join()
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      sender.send("large", padding: (4 << 20) - 20)
      sender.send("after")
      world.run(for: .seconds(1))
      #expect(released.story == ["large", "after"] && reader.story == released.story)
    }
  }

  @Test(arguments: [true, false])
  func aReceiverThatIsSlowOrAwayCostsTheOthersNothing(isAway: Bool) throws {
    var flow = FlowLimits()
    flow.window = 400_000
    try scenario(flow: flow) { world in
      let (teacher, slow, fast) = (world.seat("teacher"), world.seat("slow"), world.seat("fast"))
      slow.peer.route = Route(kilobits: 64, roundTrip: 200, in: world)
      let first = try teacher.transfer(100_000, as: .file, to: slow.id)
      world.run(for: .seconds(2))
      if isAway { slow.peer.goAway() }
      let second = try teacher.transfer(3_000_000, as: .file, to: fast.id)
      world.run(for: .seconds(1))
      #expect(second.isWhole && !first.isOver)
      world.run(for: .seconds(20))
      slow.peer.comeBack()
      world.run(for: .seconds(20))
      #expect(first.isWhole && slow.story == [])
    }
  }

  @Test func aFileThatHasStoppedSaysWhatItWaitsFor() throws {
    try scenario { world in
      let (writer, reader) = (world.seat("writer"), world.seat("reader"))
      reader.peer.route = Route(kilobits: 64, roundTrip: 20, in: world)
      reader.isReading = false
      let file = try #require(writer.transfer(900_000, as: .file, to: reader.id) as? SwiftTransfer)
      let changes: [() -> Void] = [
        {}, { reader.isReading = true }, { reader.peer.wire?.stall() }, reader.peer.goAway,
        writer.peer.goAway, { for peer in world.peers { peer.comeBack() } },
      ]
      let waits = changes.map { change in
        change()
        world.run(for: .milliseconds(4000))
        return file.wait
      }
      #expect(waits == [.acceptance, nil, .network, .peer, .relay, nil])
    }
  }

  @Test func aPeerAndALinkConnectAndStayUpOverThreeSeconds() {
    scenario(Policy().linked) { world in
      world.addRelay(Policy().linked)
      world.link(0, to: 1)
      world.links[0].route = Route(kilobits: 256, roundTrip: 3000, in: world)
      let (near, far) = (world.seat("near"), world.addPeer("far", at: [1]))
      far.route = Route(kilobits: 256, roundTrip: 3000, in: world)
      let seat = far.join()
      world.run(for: .seconds(25))
      // As long as TCP takes to repeat a lost packet.
      for wire in world.wires where wire.up.path != nil { wire.stall() }
      world.run(for: .seconds(9))
      for wire in world.wires { wire.resume() }
      near.send("hello")
      world.run(for: .seconds(10))
      #expect(seat.story == ["hello"] && far.dials == 1 && world.links[0].endings == [])
      let trip = world.router?.status(listing: 0).links.first?.roundTripMilliseconds
      #expect((3000..<3100).contains(trip ?? 0))
    }
  }

  @Test func aNewLinkReplacesOneThatOnlyLooksOpenAtOnce() {
    network(chain(of: 2)) { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
      world.links[0].silence()
      sender.send("lost on the way")
      world.settle()
      world.link(1, to: 0)
      world.settle()
      #expect(reader.story == ["lost on the way"])
    }
  }

  @Test(arguments: [[64, 2], [10_000, 300]])
  func trafficTakesTwoFastHopsRatherThanASlowOneAndStaysThere(path: [Int]) {
    network(ring(of: 3)) { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
      world.links[0].route = Route(kilobits: path[0], roundTrip: path[1], in: world)
      world.run(for: .seconds(10))
      for number in 0..<40 {
        sender.send("\(number)", padding: 20_000)
        world.settle()
        #expect(reader.texts.last == "\(number)")
        world.run(for: .seconds(5))
      }
      world.links[0].route = nil
      world.run(for: .seconds(200))
      let before = world.links[0].bytesMoved
      sender.send("direct again", padding: 20_000)
      world.settle()
      #expect(world.links[0].bytesMoved > before + 20_000)
    }
  }
}
