import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct DeliveryTests {
  @Test func aConfirmationWaitsBrieflyForAWriteToRideOnUnlessTheSenderFlushes() {
    scenario { world in
      let (sender, _) = (world.seat("sender"), world.seat("reader"))
      let down = sender.peer.wire!.down
      sender.send("lazy")
      world.run(for: FlowLimits.ackDelay)
      let before = down.bytesMoved
      world.run(for: .milliseconds(60))
      #expect(down.bytesMoved > before)

      sender.send("urgent")
      sender.flush()
      world.settle()
      #expect(sender.flushes == [nil])
    }
  }

  @Test func aSecondConnectionTakesOverAndTheLateCloseOfTheFirstChangesNothing() throws {
    try scenario { world in
      let (watcher, seat) = (world.seat("watcher"), world.seat("peer"))
      seat.peer.setInfo(["stage": "egg"])
      world.settle()
      let (first, mesh, seen) = (try #require(seat.peer.wire), seat.mesh, watcher.events.count)
      first.stall()
      seat.peer.redial()
      world.settle()
      first.cut()
      world.run(for: .seconds(60))

      #expect(watcher.events.count == seen)
      #expect(seat.mesh == mesh)
      watcher.send("still here?")
      world.settle()
      #expect(seat.story == ["still here?"])
    }
  }

  @Test func anOlderAttachmentThatArrivesLateIsRefused() {
    scenario { world in
      let newer = RawPeer.attached(to: world, number: 2)
      let older = RawPeer.attached(to: world, signer: newer.signer, number: 1)
      #expect(older.closing?.reason == .superseded)
      #expect(!newer.isClosed)
    }
  }

  @Test func aPeerAwayForTwentySecondsKeepsItsSeatAndMissesNothing() {
    scenario { world in
      let (sender, other, away) = (world.seat("sender"), world.seat("other"), world.seat("away"))
      let mesh = away.mesh
      away.peer.goAway()
      for number in 0..<20 {
        sender.send("\(number)")
        away.send("\(number)", to: .peers([sender.id]))
        world.run(for: .seconds(1))
      }
      #expect(other.view[away.life]?.record.isAway == true)
      away.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(away.mesh == mesh)
      #expect(away.story == texts(0..<20))
      #expect(sender.story == texts(0..<20))
      #expect(other.view[away.life]?.record.isAway == false)
    }
  }

  @Test func aRelayKilledUnderTrafficLosesRepeatsAndReordersNothing() {
    scenario { world in
      let seats = (0..<10).map { world.seat("p\($0)") }
      for number in 0..<100 {
        seats[0].send("\(number)")
        if number == 30 {
          // Some have the batch and some do not, and no acknowledgement has come.
          seats[0].peer.endTurn()
          world.carryUp(seats[0].peer.wire!)
          world.endRelayTurn()
          for seat in seats[5...] { seat.peer.wire?.down.discard() }
          world.killRelay()
        }
        if number == 70 { world.startRelay() }
        world.run(for: .milliseconds(50))
      }
      #expect(seats.dropFirst().allSatisfy { $0.story == texts(0..<100) })
      #expect(seats[0].story == [])
    }
  }

  @Test func aSilentConnectionIsNoticedAtBothEnds() {
    scenario { world in
      let (watcher, seat) = (world.seat("watcher"), world.seat("peer"))
      world.run(for: .seconds(60))
      #expect(seat.peer.dials == 1)

      seat.peer.mayDial = false
      seat.peer.wire?.stall()
      world.run(for: .seconds(6))
      #expect(!seat.peer.core.isOnline)
      world.run(for: .seconds(4))
      #expect(watcher.view[seat.life]?.record.isAway == true)
      world.run(for: .seconds(30))
      #expect(watcher.story == ["peer timeout"])
    }
  }

  @Test func aPeerThatWasAwayLearnsAtOnceWhoLeftMeanwhile() {
    scenario { world in
      let (away, leaver) = (world.seat("away"), world.seat("leaver"))
      away.peer.goAway()
      leaver.leave()
      world.settle()
      away.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(away.story == ["leaver left"])
    }
  }

  @Test func aPeerThatDoesNotReturnAfterARestartIsGivenItsGraceAndNoMore() {
    scenario { world in
      let (sender, gone) = (world.seat("sender"), world.seat("gone"))
      world.killRelay()
      world.crash(gone.peer)
      sender.send("hello?")
      world.startRelay()
      world.run(for: .seconds(29))
      #expect(sender.story == [])
      world.run(for: .seconds(2))
      #expect(sender.story == ["1 undelivered to gone", "gone timeout"])
      #expect(world.router?.heldBytes ?? 0 < 100)
    }
  }

  @Test func aPeerThatLeavesWithEverythingIsNotReportedAsMissingAny() {
    scenario { world in
      let (sender, leaver, away) = (world.seat("sender"), world.seat("leaver"), world.seat("away"))
      away.peer.goAway()
      sender.send("unconfirmed, as one is away")
      world.settle()
      leaver.leave()
      world.settle()
      #expect(sender.story == ["leaver left"])
    }
  }

  @Test func aFlushIsAcknowledgedAtOnceAndOtherwiseLazily() {
    scenario { world in
      let (sender, _) = (world.seat("sender"), world.seat("reader"))
      sender.send("a", padding: 1000)
      world.settle()
      #expect(world.router?.heldBytes ?? 0 > 1000)
      sender.flush()
      world.settle()
      #expect(sender.flushes == [nil])
      #expect(world.now == .zero)
    }
  }

  @Test func aFlushWithNoRelayFailsAfterTheGraceButTheMessageIsKept() {
    scenario { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      world.killRelay()
      sender.send("kept")
      sender.flush()
      world.run(for: .seconds(31))
      #expect(sender.flushes.map { $0?.reason } == [.unreachable])
      world.startRelay()
      world.run(for: .seconds(1))
      #expect(reader.story == ["kept"])
    }
  }

  @Test func unreliableMessagesAreDeliveredButNeverReplayed() {
    scenario { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      sender.send("now", reliable: false)
      world.settle()
      reader.peer.goAway()
      world.settle()
      sender.send("shed", reliable: false)
      world.settle()
      reader.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(reader.story == ["now"])
      #expect(world.router?.drops == [.shed: 1])
    }
  }

  @Test func listenersCostTheRelayNoTracking() {
    scenario { world in
      let seats = (0..<20).map { world.seat("p\($0)") }
      #expect(seats[0].view.count == 19)
      #expect(world.router?.heldBytes == 0)
    }
  }

  @Test func sessionsOfOnePeerAreSeparate() {
    scenario { world in
      let peer = world.addPeer("both")
      let (inA, inB) = (peer.join("chat/a"), peer.join("chat/b"))
      let (a, b) = (world.seat("a", in: "chat/a"), world.seat("b", in: "chat/b"))
      a.send("to a")
      inB.send("to b")
      world.settle()
      #expect([inA.story, inB.story, a.story, b.story] == [["to a"], [], [], ["to b"]])
      #expect(peer.dials == 1)
    }
  }

  @Test func aSendThatCannotBeMadeSaysWhy() {
    scenario { world in
      let sender = world.seat("sender")
      #expect(sender.send("x", to: .peers([NodeID(high: 1, low: 1)]))?.reason == .unknownPeer)
      #expect(sender.send("x", to: .peers([]))?.reason == .invalid)
      #expect(
        sender.send("", padding: 4 << 20)?.message.hasSuffix("limit of 4194304 bytes") == true)
      sender.leave()
      #expect(sender.send("x")?.reason == .left)
    }
  }
}
