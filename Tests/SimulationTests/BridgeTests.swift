import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct BridgeTests {
  /// The audit is left out, since it would need the rules under test.
  func world(_ policy: Policy) -> World { World(policy: policy) }

  @Test func aBridgeForwardsItsTopicsOneWay() {
    let world = world(.bridging(("chat/teachers", "chat/class-*", ["announce"])))
    let teacher = world.seat("teacher", in: "chat/teachers")
    let pupils = ["class-1", "class-2", "club"].map { world.seat($0, in: "chat/\($0)") }
    teacher.send("fire drill", topic: "announce")
    teacher.send("gossip", topic: "chat")
    teacher.send("to my mesh", topic: "announce", to: .mesh)
    pupils[0].send("reply", topic: "announce")
    teacher.flush()
    world.settle()

    #expect(pupils.map(\.story) == [["fire drill"], ["fire drill"], []])
    #expect(teacher.story == [])
    #expect(teacher.flushes == [nil])
    #expect(teacher.names == ["class-1", "class-2"])
    #expect(pupils.map(\.names) == [["teacher"], ["teacher"], []])
  }

  @Test func aListedPeerIsReachedOnlyWhereABridgeCarriesTheTopic() {
    let world = world(.bridging(("chat/a", "chat/b", ["news"])))
    let (a, b) = (world.seat("a", in: "chat/a"), world.seat("b", in: "chat/b"))
    #expect(a.send("yes", topic: "news", to: .peers([b.id])) == nil)
    #expect(a.send("no", topic: "chat", to: .peers([b.id]))?.reason == .unknownPeer)
    #expect(b.send("no", topic: "news", to: .peers([a.id]))?.reason == .unknownPeer)
    world.settle()
    #expect(b.story == ["yes"])
  }

  @Test func theRelayEnforcesABridgeOnAClientThatIgnoresIt() {
    let world = world(.bridging(("chat/a", "chat/b", ["news"]), ("chat/c", "chat/a", nil)))
    let (b, c) = (world.seat("b", in: "chat/b"), world.seat("c", in: "chat/c"))
    let raw = RawPeer.attached(to: world)
    raw.join("a")
    raw.send(
      .track(slot: 1, ref: 0, life: b.life, floor: 0, isFirst: true),
      .track(slot: 1, ref: 1, life: c.life, floor: 0, isFirst: true))
    for (number, topic) in [(0, "chat"), (1, "chat"), (2, "news")] {
      let batch = Batch([Array("x \(topic)".utf8)], topic: topic)
      raw.send(.send(slot: 1, number: number, audience: .listed([0, 1]), batch: batch))
    }
    #expect([b.story, c.story] == [["news"], []])
  }

  @Test func bridgesDoNotChainSoARingCannotLoop() {
    let world = world(
      .bridging(("chat/a", "chat/b", nil), ("chat/b", "chat/c", nil), ("chat/c", "chat/a", nil)))
    let seats = ["a", "b", "c"].map { world.seat($0, in: "chat/\($0)") }
    seats[0].send("once")
    world.run(for: .seconds(5))
    #expect(seats.map(\.story) == [[], ["once"], []])
  }

  @Test func aPeerMatchedTwiceGetsOneCopy() {
    let world = world(.bridging(("chat/a", "chat/*", ["x"]), ("chat/a", "chat/b", ["x", "y"])))
    let seats = ["a", "a", "b"].map { world.seat($0, in: "chat/\($0)") }
    seats[0].send("x", topic: "x")
    seats[0].send("y", topic: "y")
    world.settle()
    #expect(seats.map(\.story) == [[], ["x", "y"], ["x", "y"]])
  }

  @Test func aBridgeMayJoinSingleMeshes() {
    let world = world(.bridging(("chat/a/red", "chat/b/blue", nil)))
    let seats = ["a/red", "a/green", "b/blue", "b/green"].map { world.seat($0, in: "chat/\($0)") }
    seats[0].send("from red")
    world.settle()
    seats[1].send("from green")
    world.settle()
    #expect(seats[2...].map(\.story) == [["from red"], []])
    #expect(seats[2].names == ["a/red", "b/green"])
  }

  @Test func bridgedMessagesSurviveARestart() {
    let world = world(.bridging(("chat/a", "chat/b", ["news"])))
    let (a, b) = (world.seat("a", in: "chat/a"), world.seat("b", in: "chat/b"))
    b.peer.goAway()
    a.send("private", topic: "chat")
    a.send("kept", topic: "news")
    world.restartRelay()
    world.run(for: .seconds(1))
    b.peer.comeBack()
    a.flush()
    world.run(for: .seconds(1))
    #expect(b.story == ["kept"])
    #expect(a.flushes == [nil])
  }

  @Test(arguments: [
    ("*", "교실", true), ("class-*", "class-", true), ("class-*", "subclass-1", false),
    ("*-1", "room-1", true), ("*-1", "room-10", false), ("a*b*c", "abxbc", true),
    ("ab*ba", "aba", false), ("lobby", "lobby2", false),
  ])
  func aStarStandsForAnyText(pattern: String, session: String, matches: Bool) {
    let world = world(.bridging(("chat/from", "chat/\(pattern)", nil)))
    let sender = world.seat("sender", in: "chat/from")
    world.seat("other", in: "chat/\(session)")
    #expect(sender.names == (matches ? ["other"] : []))
  }
}
