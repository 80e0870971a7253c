import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// Each of these defeats some simpler scheme of acknowledgement and replay.
@Suite struct DeliveryTrapTests {
  @Test func aGapIsReportedEvenIfTheRelayDiesBeforeItCanSaySo() {
    scenario(flow: .small) { world in
      let (sender, _, away) = (world.seat("sender"), world.seat("other"), world.seat("away"))
      sender.send("before")
      world.run(for: .seconds(1))
      away.peer.goAway()
      world.send(0..<11, from: sender)
      #expect(sender.story == ["10 undelivered to away"])

      world.restartRelay()
      away.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(away.story == ["before", "gap sender", "10"])
    }
  }

  @Test func aPeerThatWasSeenToLeaveGetsAGapWhenItReturns() {
    scenario { world in
      let (sender, away) = (world.seat("sender"), world.seat("away"))
      sender.send("before")
      world.run(for: .seconds(1))
      away.peer.goAway()
      world.run(for: .seconds(31))
      #expect(sender.story == ["away timeout"])
      sender.send("missed")

      away.peer.comeBack()
      world.run(for: .seconds(1))
      sender.send("after")
      world.settle()
      #expect(away.story == ["before", "gap sender", "after"])
    }
  }

  @Test(arguments: 0..<12)
  func aJoinerSeesNoHoleWheneverTheRelayDies(hops: Int) {
    scenario { world in
      let sender = world.seat("sender")
      let joiner = world.addPeer("joiner").join()
      for number in 0..<40 {
        sender.send("\(number)")
        if number == hops { world.restartRelay(after: .milliseconds(0)) }
        for peer in world.peers { peer.endTurn() }
        for wire in world.wires { world.carryUp(wire) }
        world.endRelayTurn()
        if number + 1 == hops { joiner.peer.wire?.down.discard() }
        for wire in world.wires { world.carryDown(wire) }
        world.skip(.milliseconds(50))
      }
      world.run(for: .seconds(5))
      #expect(!joiner.story.isEmpty)
      #expect(joiner.story == texts(40 - joiner.story.count..<40))
    }
  }

  @Test func theWindowDrainsWhenTheReplayIsAllDuplicates() {
    scenario { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      reader.peer.wire?.up.isStalled = true
      for number in 0..<5 { sender.send("\(number)") }
      sender.flush()
      world.run(for: .seconds(1))
      #expect(sender.flushes == [])

      reader.peer.wire?.cut()
      world.run(for: .seconds(1))
      #expect(sender.flushes == [nil])
      #expect(reader.story == texts(0..<5))
    }
  }

  @Test func aResendAfterLeftAndARejoinIsNotDeliveredTwice() {
    scenario { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      sender.send("once")
      world.settle()
      sender.peer.goAway()
      sender.send("later")
      world.run(for: .seconds(31))
      sender.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(reader.story == ["once", "sender timeout", "later"])
    }
  }

  @Test func aSendMadeOnLearningOfAPeerReachesIt() {
    scenario { world in
      let greeter = world.seat("greeter")
      greeter.send("before")
      let joiner = world.addPeer("joiner").join()
      while greeter.view.isEmpty {
        for peer in world.peers { peer.endTurn() }
        for wire in world.wires { world.carryUp(wire) }
        world.endRelayTurn()
        for wire in world.wires { world.carryDown(wire) }
        greeter.read()
      }
      greeter.send("welcome")
      world.settle()
      #expect(joiner.story == ["welcome"])
    }
  }

  @Test func claimingASeatInAFullMeshUnseatsNobody() throws {
    try scenario { world in
      let seats = (0..<8).map { world.seat("p\($0)", in: "chat/lobby/red") }
      let (red, raw) = (try Label("red"), RawPeer.attached(to: world))
      raw.join { $0.lastMesh = red }
      #expect(seats.allSatisfy { $0.isSeated && $0.mesh == red })
      #expect(world.meshSizes == [8, 1])
    }
  }

  @Test func trackingAPeerOutOfReachDeliversAndRevealsNothing() {
    scenario { world in
      let (victim, gone) = (
        world.seat("victim", in: "chat/secret"), world.seat("gone", in: "chat/secret")
      )
      gone.leave()
      world.settle()
      let nobody = Life(peer: NodeID(high: 9, low: 9), number: 9)

      // Whatever is tracked, the relay's answers differ only in naming it.
      let answers = [victim.life, gone.life, nobody].enumerated().map { index, life in
        let raw = RawPeer.attached(to: world)
        raw.join("own\(index)") { $0.known = [life] }
        raw.send(
          .track(slot: 1, ref: 0, life: life, floor: 0, isFirst: true),
          .send(slot: 1, number: 1, audience: .listed([0]), batch: Batch([[1]])),
          .send(slot: 1, number: 0, audience: .everyone, batch: Batch([[1]])))
        world.run(for: .seconds(3))
        return raw.frames.dropFirst(3).filter { $0 != .ping }
          == [.stuck(slot: 1, life: life, isStuck: true, acked: 0)]
      }
      #expect(answers == [true, true, true])
      #expect(victim.story == ["gone left"])
    }
  }

  @Test func aSeatLeftBehindOnAnotherRelayDoesNotReplaceTheLivingPeer() {
    scenario { world in
      world.addRelay(Policy())
      let (watcher, first) = (world.seat("watcher"), world.seat("rover"))
      func move(_ peer: SimPeer, to relay: Int) {
        peer.relays = [relay]
        peer.redial()
        world.run(for: .seconds(2))
      }
      move(watcher.peer, to: 1)
      move(first.peer, to: 1)
      first.leave()
      world.settle()
      let second = first.peer.join()
      world.settle()
      move(watcher.peer, to: 0)
      watcher.send("still yours")
      move(second.peer, to: 0)
      #expect(watcher.story == ["rover left"] && second.story == ["still yours"])
    }
  }
}
