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
