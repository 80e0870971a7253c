import EightwayBackbone
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// A large service on the backbone sends little while it is idle, and still notices faults.
@Suite struct QuietFleetTests {
  /// Each relay is linked to those with which it has a service in common.
  func fleet(_ services: [[String]]) -> World {
    let policies = services.map { names in
      var policy = Policy().linked
      policy.services = Dictionary(
        uniqueKeysWithValues: names.map { (try! ServiceType($0), ServicePolicy()) })
      return policy
    }
    let world = World(policy: policies[0])
    policies.dropFirst().forEach(world.addRelay)
    for from in services.indices {
      for to in 0..<from where services[from].contains(where: services[to].contains) {
        world.link(from, to: to, isLeaf: true)
      }
    }
    world.run(for: .seconds(3))
    return world
  }

  func fleet(of size: Int) -> World { fleet(Array(repeating: ["chat"], count: size)) }

  func reach(in world: World) -> [Int] { world.relays.map { $0.router!.reachableRelays.count } }

  @Test(arguments: [10, 24])
  func eachIdleRelayWritesAboutFourTimesASecondWhateverTheFleet(size: Int) {
    let world = fleet(of: size)
    func writes() -> Int {
      world.links.map { $0.wire!.up.writeCount + $0.wire!.down.writeCount }.reduce(0, +)
    }
    let before = writes()
    world.run(for: .seconds(20))
    #expect((3...5).contains((writes() - before) / size / 20))
    #expect(world.links.allSatisfy { $0.endings.isEmpty })
  }

  @Test(arguments: [1, 2, 5, 9, 10])
  func relaysThatAreCutOffAreNoticedByAllWithinEightSeconds(count: Int) {
    let world = fleet(of: 20)
    func isCutOff(_ relay: SimRelay) -> Bool {
      world.relays.prefix(count).contains { $0 === relay }
    }
    for link in world.links where isCutOff(link.from) != isCutOff(link.to) { link.silence() }
    world.run(for: .seconds(8))
    #expect(reach(in: world) == (0..<20).map { $0 < count ? count - 1 : 19 - count })
  }

  @Test func oneSilentLinkCostsOnlyItsTwoEnds() {
    let world = fleet(of: 12)
    world.links[0].silence()
    world.run(for: .seconds(15))
    #expect(reach(in: world) == [10, 10] + Array(repeating: 11, count: 10))
  }

  @Test func aLinkThatOwesAnAnswerIsNotLeftToRest() {
    let world = fleet(of: 24)
    let sender = world.seat("sender")
    world.seat("reader", at: [1])
    world.run(for: .seconds(1))
    world.links[0].silence()
    sender.send("anyone there?")
    world.run(for: .seconds(5))
    #expect(reach(in: world)[0] == 22)
  }

  @Test func aHubWatchesEachOfItsSpokesItself() {
    let names = (0..<20).map { "site\($0)" }
    let world = fleet([names] + names.map { [$0] })
    world.links[7].silence()
    world.run(for: .seconds(4))
    #expect(reach(in: world)[0] == 19)
  }

  @Test func aLinkStaysUpWhenOnlyOneEndTakesTheFleetForLarge() {
    let world = fleet(of: 9)
    world.links[0].cut()
    world.run(for: .seconds(30))
    #expect(reach(in: world) == [7, 7] + Array(repeating: 8, count: 7))
    #expect(world.links.dropFirst().allSatisfy { $0.endings.isEmpty })
  }

  @Test func theAnswerToAMessageRidesOnItsRecipientsAcknowledgement() {
    let world = fleet(of: 2)
    let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
    let back = world.links[0].wire!.up
    sender.send("first")
    world.run(for: .milliseconds(500))
    let before = back.writeCount
    sender.send("second")
    world.run(for: .milliseconds(300))
    #expect(reader.story == ["first", "second"] && back.writeCount == before + 1)
  }

  @Test func acknowledgementsRideOnMessagesThatGoTheOtherWay() {
    let world = fleet(of: 2)
    let seats = [world.seat("first"), world.seat("second", at: [1])]
    func writes() -> Int {
      world.links[0].wire!.up.writeCount + world.links[0].wire!.down.writeCount
    }
    world.run(for: .seconds(1))
    let before = writes()
    for number in 0..<40 {
      seats[number % 2].send("\(number)")
      world.run(for: .milliseconds(85))
    }
    #expect(seats.allSatisfy { $0.story.count == 20 } && writes() - before < 50)
  }

  /// After 150 ms the recipient has acknowledged, and its relay is waiting for a ride.
  @Test(arguments: [0, 160] as [Int])
  func aFlushWaitsForNoRide(after delay: Int) {
    let world = fleet(of: 2)
    let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
    world.run(for: .seconds(1))
    sender.send("only")
    world.run(for: .milliseconds(delay))
    sender.flush()
    world.settle()
    #expect(reader.story == ["only"] && sender.flushes == [nil])
  }

  /// How many writes 50 messages take when they are 20 ms apart. They must all arrive.
  func writesOfABurst(from sender: SimSeat, to reader: SimSeat, in world: World) -> Int {
    let (pipe, had) = (world.links[0].wire!.down, reader.story.count)
    let before = pipe.writeCount
    for number in had..<had + 50 {
      sender.send("\(number)")
      world.run(for: .milliseconds(20))
    }
    world.run(for: .milliseconds(500))
    #expect(reader.story == texts(0..<had + 50))
    return pipe.writeCount - before
  }

  @Test func smallWritesWaitForEachOtherOnlyWhileThePathHasAQueue() {
    let world = fleet(of: 2)
    let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
    func writes(roundTrip: Int, after bursts: Int) -> Int {
      world.links[0].wire?.follow(Route(kilobits: 10_000, roundTrip: roundTrip, in: world))
      for _ in 0..<bursts { _ = writesOfABurst(from: sender, to: reader, in: world) }
      return writesOfABurst(from: sender, to: reader, in: world)
    }
    #expect(writes(roundTrip: 20, after: 2) >= 50)
    #expect(writes(roundTrip: 300, after: 2) < 20)
    #expect(writes(roundTrip: 20, after: 8) >= 50)
    // A delay that never varies turns out to be the path's own.
    #expect(writes(roundTrip: 300, after: 90) >= 50)
  }

  /// The path has just been slow for two bursts, and is quick again.
  func coalescingPair() -> (World, sender: SimSeat, reader: SimSeat) {
    let world = fleet(of: 2)
    let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
    for roundTrip in [20, 300, 300, 20] {
      world.links[0].wire?.follow(Route(kilobits: 10_000, roundTrip: roundTrip, in: world))
      _ = writesOfABurst(from: sender, to: reader, in: world)
    }
    return (world, sender, reader)
  }

  @Test func aRelayThatIsStoppingHoldsNothingBack() {
    let (world, sender, reader) = coalescingPair()
    let had = reader.story.count
    for text in ["first", "held"] {
      sender.send(text)
      world.run(for: .milliseconds(20))
    }
    #expect(!reader.story.contains("held"))
    world.relays[0].drain()
    world.run(for: .milliseconds(20))
    #expect(reader.story.dropFirst(had).prefix(2) == ["first", "held"])
  }

  @Test func aPathThatHasBecomeLongerWhileIdleIsNoQueue() {
    let (world, sender, reader) = coalescingPair()
    world.links[0].wire?.follow(Route(kilobits: 10_000, roundTrip: 300, in: world))
    world.run(for: .seconds(125))
    for _ in 0..<2 { #expect(writesOfABurst(from: sender, to: reader, in: world) >= 50) }
  }

  @Test(arguments: [2000, 256], [true, false])
  func theQueueThatBulkMakesStartsNoCoalescing(kilobits: Int, isOutgoing: Bool) throws {
    let world = fleet(of: 2)
    let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
    world.links[0].wire?.follow(Route(kilobits: kilobits, roundTrip: 20, in: world))
    _ = writesOfABurst(from: sender, to: reader, in: world)
    let (from, to) = isOutgoing ? (sender, reader) : (reader, sender)
    let stream = try from.transfer(kilobits * 750, to: to.id)
    for _ in 0..<200 where !stream.isWhole {
      sender.send("beside")
      world.run(for: .milliseconds(100))
    }
    world.run(for: .seconds(1))
    let had = reader.story.count
    for count in 1...10 {
      sender.send("after")
      world.run(for: .milliseconds(50))
      #expect(stream.isWhole && reader.story.count == had + count)
    }
  }

  @Test func aFlushDoesNotWaitWhileSmallWritesDo() {
    let (world, sender, _) = coalescingPair()
    for count in 1...5 {
      sender.send("urgent")
      sender.flush()
      world.run(for: .milliseconds(40))
      #expect(sender.flushes.count == count)
    }
  }

  @Test func aSettledRelayAnnouncesOnlyWhereNobodyElseDoes() {
    let services = Set(["site", "gateways"].map { try! ServiceType($0) })
    var fleet = Fleet(address: 0, services: services, keys: [key(9)], using: ToyCryptography())
    let (all, busy, silent) = (fleet.subjects, fleet.subjects[0], fleet.subjects[1])
    var now = Instant.zero
    func review(linked: ClosedRange<UInt64>) -> [String] {
      fleet.heard(on: Fleet.number(of: busy), now: now + .seconds(1))
      now = now + Fleet.interval
      return fleet.review(linked: Set(linked), now: now)
    }
    for other in 1...100 { _ = fleet.heard(of: UInt64(other), now: now) }
    #expect(review(linked: 1...100) == all)
    for _ in 0..<10 { #expect(review(linked: 1...100) == [silent]) }
    #expect(fleet.count == 100)
    for _ in 0..<4 { #expect(review(linked: 1...99) == all) }
    #expect(review(linked: 1...99) == [silent] && fleet.count == 99)
  }
}
