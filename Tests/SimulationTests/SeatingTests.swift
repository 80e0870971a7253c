import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct SeatingTests {
  @Test func thirtyPeersWithOneNameFillFourMeshesAndAllHearEachOther() {
    scenario { world in
      let seats = (0..<30).map { _ in world.seat("iPad") }
      #expect(world.meshSizes == [8, 8, 8, 6])

      for number in 0..<100 {
        for seat in seats { seat.send("\(number)") }
        if number % 10 == 9 { world.settle() }
      }
      #expect(seats.map(\.texts.count) == Array(repeating: 2900, count: 30))

      seats[0].send("psst", to: .peers([seats[29].id]))
      world.settle()
      #expect(seats.indices.filter { seats[$0].texts.last == "psst" } == [29])
    }
  }

  @Test func meshScopeStaysInTheSendersMesh() {
    scenario { world in
      let seats = (0..<10).map { world.seat("p\($0)") }
      seats[9].send("ours", to: .mesh)
      world.settle()
      #expect(seats.indices.filter { seats[$0].texts == ["ours"] } == [8])
    }
  }

  @Test func oneOfTwentyWinsTheLastSeatOfANamedMesh() {
    scenario { world in
      let seated = (0..<7).map { world.seat("in\($0)", in: "chat/lobby/red") }
      let racers = (0..<20).map { world.addPeer("racer\($0)").join("chat/lobby/red") }
      world.settle()
      #expect(racers.count(where: \.isSeated) == 1)
      #expect(racers.count { $0.core.ending?.reason == .full } == 19)
      #expect(seated.allSatisfy { $0.isSeated && $0.view.count == 7 })
    }
  }

  @Test func aFreedSeatIsFilledBeforeAnotherMeshOpens() {
    scenario { world in
      let seats = (0..<8).map { world.seat("p\($0)") }
      seats[3].leave()
      world.settle()
      #expect(world.seat("late").mesh == seats[0].mesh)
      #expect(seats[0].story == ["p3 left"])
    }
  }

  @Test func peersThatNameNoMeshStayOutOfNamedOnes() {
    scenario { world in
      let red = world.seat("red", in: "chat/lobby/red")
      #expect(world.seat("any").mesh != red.mesh)
    }
  }

  @Test func underRefuseASessionIsOneMesh() {
    scenario(.chat { ($0.whenFull, $0.terms.meshSize) = (.refuse, 3) }) { world in
      world.seat("a", in: "chat/lobby/red")
      #expect(world.seat("b", in: "chat/lobby/blue").core.ending?.reason == .full)
      #expect(world.seat("c").mesh?.description == "red")
      world.seat("d")
      #expect(world.seat("e").core.ending?.message == "all 3 seats of chat/lobby are taken")
      #expect(world.seat("f", in: "chat/other").isSeated)
    }
  }

  @Test func everyoneReturnsToTheirMeshAfterARestartEvenIfNewcomersAreFirst() {
    scenario { world in
      let seats = (0..<10).map { world.seat("p\($0)") }
      let meshes = seats.map(\.mesh)
      for seat in seats { seat.peer.goAway() }
      world.restartRelay()
      for number in 0..<3 { world.seat("new\(number)") }
      for seat in seats { seat.peer.comeBack() }
      world.run(for: .seconds(1))
      #expect(seats.map(\.mesh) == meshes)
      #expect(world.meshSizes == [8, 3, 2])
    }
  }

  @Test func aPeerWhoseSeatWasTakenDuringARestartIsMovedAndLosesNothing() throws {
    try scenario(.chat { $0.terms.meshSize = 2 }) { world in
      world.audit.meshSize = 2
      let (a, b) = (world.seat("a"), world.seat("b"))
      let mesh = try #require(a.mesh)
      b.peer.goAway()
      world.restartRelay()
      world.run(for: .seconds(1))
      world.seat("usurper", in: "chat/lobby/\(mesh)")
      #expect(a.view[b.life]?.record.isSeated == false)

      a.send("kept")
      b.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(b.mesh != mesh)
      #expect(b.story == ["kept"])
    }
  }

  @Test func aNewLifeOfOneIdentityReplacesTheOld() {
    scenario { world in
      let (watcher, old) = (world.seat("watcher"), world.seat("old"))
      let new = world.addPeer("new", signer: old.peer.signer).join()
      world.settle()
      #expect(old.core.ending?.reason == .replaced)
      #expect(new.isSeated)
      #expect(watcher.story == ["old replaced"])
    }
  }

  @Test func aLifeThatWasReplacedWhileAwayDoesNotTakeItsSeatBack() {
    scenario { world in
      let old = world.seat("old")
      old.peer.goAway()
      let new = world.addPeer("new", signer: old.peer.signer).join()
      world.restartRelay()
      world.run(for: .seconds(1))
      old.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(old.core.ending?.reason == .replaced)
      #expect(new.isSeated)
    }
  }

  @Test func aSessionTakesNoMoreThanItsLimit() {
    scenario { world in
      // Those that are away are sent no roster, which keeps this quick.
      for _ in 0..<1024 {
        let raw = RawPeer.attached(to: world)
        raw.wire.down.isStalled = true
        raw.join()
        raw.wire.cut()
      }
      #expect(
        world.seat("late").core.ending
          == Failure(.full, "chat/lobby has reached the limit of 1024 peers"))
    }
  }
}
