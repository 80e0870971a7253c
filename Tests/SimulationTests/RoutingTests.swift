import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct RoutingTests {
  static let shapes = [
    "triangle": ring(of: 3), "ring": ring(of: 6), "chain": chain(of: 5),
    "both ways": [(0, 1), (1, 0)],
  ]

  @Test(arguments: shapes.keys.sorted())
  func oneMessageGivesOneCopyEachAndThenSilence(shape: String) {
    network(Self.shapes[shape]!) { world in
      let seats = world.relays.indices.map { world.seat("p\($0)", at: [$0]) }
      func idleTraffic() -> [Int] {
        world.run(for: .seconds(10))
        let before = world.links.map(\.bytesMoved)
        world.run(for: .seconds(10))
        return zip(world.links, before).map { $0.bytesMoved - $1 }
      }
      let heartbeats = idleTraffic()
      seats[0].send("once")
      #expect(idleTraffic() == heartbeats)
      #expect(seats.dropFirst().allSatisfy { $0.story == ["once"] })
      // Pings and marks, and at most a whole packet each way every 5 s to measure the link.
      #expect(heartbeats.allSatisfy { $0 < 5200 })
    }
  }

  @Test(arguments: [true, false])
  func thirtyTwoRelaysConverge(isChain: Bool) {
    network(isChain ? chain(of: 32) : (0..<32).flatMap { to in (0..<to).map { ($0, to) } }) {
      world in
      let (first, last) = (world.seat("first"), world.seat("last", at: [31]))
      first.send("far")
      world.run(for: .seconds(1))
      #expect(world.relays.allSatisfy { $0.router?.reachableRelays.count == 31 })
      #expect(last.story == ["far"])
    }
  }

  @Test func aPayloadCrossesALinkOnceHoweverManyAreBehindIt() {
    network(chain(of: 2)) { world in
      let sender = world.seat("sender")
      let readers = (0..<20).map { world.seat("p\($0)", at: [1]) }
      let before = world.links[0].bytesMoved
      sender.send("big", padding: 100_000)
      world.run(for: .seconds(1))
      #expect(readers.allSatisfy { $0.story == ["big"] })
      #expect((100_000..<105_000).contains(world.links[0].bytesMoved - before))
    }
  }

  @Test func aRelayThatServesNothingInCommonCarriesTransitAndHoldsNoPeer() throws {
    var other = Policy()
    other.services = [try ServiceType("other"): ServicePolicy()]
    network(chain(of: 3), [Policy(), other, Policy()]) { world in
      let (a, b) = (world.seat("a"), world.seat("b", at: [2]))
      a.send("through")
      a.send("lossy", reliable: false)
      world.settle()
      #expect(b.story.sorted() == ["lossy", "through"])
      #expect(world.relays[1].router?.members == [])
    }
  }

  @Test func aLinkCutForTenSecondsUnderTrafficIsReplayedInOrder() {
    network(chain(of: 2)) { world in
      let (a, b) = (world.seat("a"), world.seat("b", at: [1]))
      for number in 0..<150 {
        if number == 20 { world.links[0].cut() }
        if number == 120 { world.links[0].heal() }
        a.send("\(number)")
        b.send("\(number)")
        world.run(for: .milliseconds(100))
        if number == 100 { #expect(a.view[b.life]?.record.isAway == true) }
      }
      #expect([a.story, b.story] == [texts(0..<150), texts(0..<150)])
    }
  }

  @Test func aLinkReturnsAfterEachOfAHundredCuts() {
    network(chain(of: 2)) { world in
      let (a, b) = (world.seat("a"), world.seat("b", at: [1]))
      for number in 0..<100 {
        a.send("\(number)")
        a.peer.endTurn()
        world.carryUp(a.peer.wire!)
        world.endRelayTurn()
        world.links[0].wire?.cut()
        world.run(for: .seconds(1)) { b.texts.count > number }
        #expect(b.texts.count == number + 1)
      }
      #expect(world.links[0].endings.count == 100)
    }
  }

  @Test(arguments: [true, false])
  func aSilentLinkIsNoticedWithinFiveSecondsAndRoutedAround(isOneWay: Bool) {
    network(ring(of: 4)) { world in
      let (a, b) = (world.seat("a"), world.seat("b", at: [1]))
      world.links[0].silence()
      if isOneWay { world.links[0].wire?.down.isStalled = false }
      for number in 0..<5 { a.send("\(number)") }
      world.run(for: .seconds(5))
      #expect(b.story == texts(0..<5))
      #expect(!b.events.contains { if case .changed = $0 { true } else { false } })
    }
  }

  @Test func aSaturatedSlowLinkSlowsSendersAndNeitherFlapsNorDelaysControl() throws {
    try network(chain(of: 2)) { world in
      let senders = (0..<4).map { world.seat("s\($0)") }
      let far = world.seat("far", at: [1])
      let wire = try #require(world.links[0].wire)
      var sent = senders.map { _ in 0 }
      // 1 Mbit/s for 20 s.
      for tick in 0..<200 {
        for (index, sender) in senders.enumerated() where sender.waitingSends == 0 {
          sender.send("", padding: 400_000)
          sent[index] += 1
        }
        if tick == 150 { senders[0].peer.setInfo(["urgent": "yes"]) }
        if tick == 160 { #expect(far.info(of: senders[0]) == ["urgent": "yes"]) }
        (wire.up.budget, wire.down.budget) = (12_500, 12_500)
        world.run(for: .milliseconds(100))
      }
      #expect(senders.allSatisfy { $0.waitingSends == 1 })
      #expect(world.links[0].endings == [])
      // They share it evenly, so each has got one across, and is halfway through its second.
      #expect(far.texts.count == 4 && wire.up.bytesMoved > 2_400_000)

      (wire.up.budget, wire.down.budget) = (.max, .max)
      world.run(for: .seconds(2))
      #expect(far.story == Array(repeating: "", count: sent.reduce(0, +)))
    }
  }

  @Test func unreliableMessagesAreShedAtACongestedLinkAndReliableOnesKept() {
    network(chain(of: 2), flow: .small) { world in
      let (a, b) = (world.seat("a"), world.seat("b", at: [1]))
      world.links[0].wire?.up.isStalled = true
      for number in 0..<5 { a.send("\(number)", padding: 1000) }
      world.settle()
      a.send("shed", reliable: false)
      world.run(for: .seconds(1))
      world.links[0].heal()
      world.settle()
      #expect(b.story == texts(0..<5))
      #expect(world.router?.drops == [.shed: 1])
    }
  }

  @Test func aMessageThatOvertakesItsSendersRecordWaitsForTheIntroduction() {
    network(ring(of: 3)) { world in
      let reader = world.seat("reader", at: [1])
      // The record is lost with the direct link, and the message takes the way round.
      world.links[0].silence()
      let sender = world.seat("sender")
      #expect(reader.events.count == 1)
      sender.send("hello")
      sender.peer.endTurn()
      world.links[0].cut()
      world.run(for: .seconds(1))
      #expect(reader.names == ["sender"] && reader.story == ["hello"])
    }
  }

  @Test func onlyTheLinkKeyMakesALinkAndNotToOneself() {
    scenario(Policy().linked) { world in
      var other = Policy()
      other.linkKeys = [key(1)]
      world.addRelay(other)
      world.addRelay(Policy())
      for to in [1, 2, 0] { world.link(0, to: to) }
      world.settle()
      #expect(world.links.map(\.endings.first?.reason) == [.badKey, .badKey, .invalid])
      #expect(world.router?.reachableRelays == [])
    }
  }
}
