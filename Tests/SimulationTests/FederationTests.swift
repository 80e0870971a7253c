import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// Sessions, seats, info and bridges across relays.
@Suite struct FederationTests {
  @Test func aSendMadeOnLearningOfAPeerOnAnotherRelayReachesIt() {
    network(chain(of: 3)) { world in
      let greeter = world.seat("greeter")
      greeter.send("before")
      let joiner = world.addPeer("joiner", at: [2]).join()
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

  @Test(arguments: [true, false])
  func anAdvertSeenByOneRelayWaitsForItsPeerAtAnother(isLinkedYet: Bool) {
    network(chain(of: 2)) { world in
      let (watcher, peer) = (world.seat("watcher"), world.addPeer(at: [1]))
      if !isLinkedYet { world.relays[1].kill() }
      world.advertise(advert(for: peer.id, ["stage": "egg"]).txt, at: 0)
      peer.mayDial = false
      world.relays[1].start()
      world.run(for: .seconds(1))
      #expect(world.relays[1].router?.pendingCount == 1)

      let seat = peer.join()
      peer.comeBack()
      world.settle()
      #expect(watcher.info(of: seat) == ["stage": "egg"])
    }
  }

  @Test func aNamedMeshSpansRelaysAndHoldsEightInAll() {
    network(ring(of: 3)) { world in
      let seats = (0..<9).map { world.seat("p\($0)", in: "chat/lobby/red", at: [$0 % 3]) }
      #expect(seats.map(\.core.ending?.reason) == Array(repeating: nil, count: 8) + [.full])
      seats[0].send("ours", to: .mesh)
      world.settle()
      #expect(seats[1..<8].allSatisfy { $0.story == ["ours"] })
    }
  }

  @Test func thePeersOfAKilledRelayKeepTheirSeatsElsewhereAndLoseNothing() {
    network(ring(of: 3)) { world in
      let seats = (0..<9).map { world.seat("p\($0)", at: [$0 % 3, ($0 + 1) % 3]) }
      let meshes = seats.map(\.mesh)
      for number in 0..<40 {
        for seat in seats { seat.send("\(number)") }
        if number == 20 {
          for peer in world.peers { peer.endTurn() }
          for wire in world.wires { world.carryUp(wire) }
          world.endRelayTurn()
          world.relays[1].kill()
        }
        world.run(for: .milliseconds(50))
      }
      #expect(seats.allSatisfy { $0.story.count == 8 * 40 && $0.texts.count == 8 * 40 })
      #expect(seats.map(\.mesh) == meshes)
    }
  }

  @Test func aPeerThatChangesRelayKeepsItsPlaceInAFullMesh() {
    network(chain(of: 2)) { world in
      let seats = (0..<8).map { world.seat("p\($0)", in: "chat/lobby/red") }
      seats[3].peer.relays = [1]
      seats[3].peer.redial()
      world.run(for: .seconds(60))
      seats[0].send("still eight")
      world.settle()
      #expect(seats.dropFirst().allSatisfy { $0.story == ["still eight"] })
    }
  }

  @Test func aPartitionThatOutlastsTheGraceIsReportedOnceAndHealsWithNobodyReconnecting() {
    network(chain(of: 2)) { world in
      let (a, near, b) = (world.seat("a"), world.seat("near"), world.seat("b", at: [1]))
      a.send("before")
      world.run(for: .seconds(1))
      world.links[0].silence()
      a.send("during")
      b.peer.setInfo(["changed": "meanwhile"])
      world.run(for: .seconds(200))
      #expect(a.story == ["1 undelivered to b", "b timeout"])
      #expect(near.story == ["before", "during", "b timeout"])

      world.links[0].heal()
      world.run(for: .seconds(1))
      a.send("after")
      b.send("back")
      b.flush()
      world.settle()
      #expect(b.story.filter { $0 != "near timeout" } == ["before", "a timeout", "gap a", "after"])
      #expect(a.story.last == "back" && b.flushes == [nil])
      #expect(a.info(of: b) == ["changed": "meanwhile"])
      #expect(world.peers.allSatisfy { $0.dials == 1 })
    }
  }

  @Test func ifOnlyOneSideGivesTheOtherUpBothStartOver() {
    network(chain(of: 2), [.chat { $0.terms.grace = .seconds(5) }, .chat { _ in }]) { world in
      let (a, b) = (world.seat("a"), world.seat("b", at: [1]))
      world.links[0].cut()
      b.send("kept")
      world.run(for: .seconds(10))
      world.links[0].heal()
      world.run(for: .seconds(1))
      #expect(a.story == ["b timeout", "kept"])
      #expect(b.story == [])
    }
  }

  @Test func whenBothSidesOfAPartitionFillOneMeshAllAgreeOnTheEarliestEight() {
    network(chain(of: 2)) { world in
      world.links[0].cut()
      let seats = (0..<16).map { number in
        world.run(for: .milliseconds(100))
        return world.seat("p\(number)", in: "chat/lobby/red", at: [number % 2])
      }
      world.links[0].heal()
      world.run(for: .seconds(1))
      #expect(
        seats.map(\.core.ending?.reason) == Array(repeating: nil, count: 8)
          + Array(repeating: .full, count: 8))
      for relay in world.relays {
        #expect(Set(relay.router?.members.map(\.life) ?? []) == Set(seats[..<8].map(\.life)))
      }
      #expect(seats[..<8].allSatisfy { $0.view.count == 7 })
    }
  }

  @Test func aPeerThatLosesASeatItDidNotAskForIsMovedAndLosesNothing() throws {
    try network(chain(of: 2), [.chat { $0.terms.meshSize = 2 }]) { world in
      world.audit.meshSize = 2
      let first = world.seat("first")
      let mesh = try #require(first.mesh)
      world.links[0].cut()
      world.run(for: .seconds(1))
      world.seat("friend", in: "chat/lobby/\(mesh)", at: [1])
      world.run(for: .seconds(1))
      let late = world.seat("late")
      late.peer.wire?.down.isStalled = true
      first.send("kept")
      world.links[0].heal()
      world.run(for: .seconds(1))
      late.peer.wire?.resume()
      world.settle()
      #expect(late.isSeated && late.mesh != mesh && late.story == ["kept"])
    }
  }

  @Test func aNewcomerAtARelayThatHasJustStartedUnseatsNobody() {
    network(chain(of: 2)) { world in
      world.run(for: .seconds(20))
      let seats = (0..<8).map { world.seat("p\($0)", in: "chat/lobby/red") }
      world.run(for: .seconds(1))
      world.links[0].cut()
      world.relays[1].kill()
      world.relays[1].start()
      let newcomer = world.seat("newcomer", in: "chat/lobby/red", at: [1])
      world.links[0].heal()
      world.run(for: .seconds(1))
      #expect(newcomer.core.ending?.reason == .full)
      #expect(seats.allSatisfy { $0.isSeated })
    }
  }

  @Test(arguments: [true, false])
  func theLaterLifeOfAnIdentityWinsAcrossRelays(isPartitioned: Bool) {
    network(chain(of: 3)) { world in
      let (old, watcher) = (world.seat("old"), world.seat("watcher", at: [1]))
      if isPartitioned {
        world.links[0].cut()
        world.run(for: .seconds(40))
      }
      let new = world.addPeer("new", signer: old.peer.signer, at: [2]).join()
      world.settle()
      world.links[0].heal()
      world.run(for: .seconds(1))
      #expect(old.core.ending?.reason == .replaced)
      #expect(new.isSeated && watcher.names == ["new"])
    }
  }

  @Test func aStuckPeerOnAnotherRelayHoldsUpTheRestOnlyOnce() {
    network(chain(of: 2), flow: .small) { world in
      let (sender, healthy, stuck) = (
        world.seat("sender"), world.seat("healthy", at: [1]), world.seat("stuck", at: [1])
      )
      stuck.isReading = false
      world.send(0..<100, from: sender)
      #expect(world.now - .zero <= .milliseconds(2200))
      #expect(healthy.story == texts(0..<100))
      stuck.isReading = true
      world.run(for: .seconds(1))
      #expect(stuck.story.contains("gap sender"))
    }
  }

  @Test func aSilentRelayHoldsUpTheRestNoLongerThanPatience() {
    network(chain(of: 2), flow: .small) { world in
      let (sender, near, _) = (world.seat("sender"), world.seat("near"), world.seat("far", at: [1]))
      world.links[0].silence()
      world.send(0..<50, from: sender)
      #expect(world.now - .zero <= .seconds(2))
      #expect(near.story == texts(0..<50))
    }
  }

  @Test func theBridgesOfTheSendersRelayApply() {
    network(chain(of: 2), [.bridging(("chat/staff", "chat/class", nil)), Policy()]) { world in
      let staff = [0, 1].map { world.seat("staff\($0)", in: "chat/staff", at: [$0]) }
      let pupils = [0, 1].map { world.seat("pupil\($0)", in: "chat/class", at: [$0]) }
      staff[0].send("bridged")
      staff[1].send("not bridged")
      world.settle()
      #expect(pupils.map(\.story) == [["bridged"], ["bridged"]])
      #expect(pupils[1].names == ["pupil0", "staff0"])
    }
  }

  static let disagreements: [String: Policy] = [
    "the keys differ": .chat { $0.keys = [key(2)] },
    "it has a key here and is open there": Policy(),
    "mesh_size is 8 here and 4 there": .chat { ($0.keys, $0.terms.meshSize) = ([key(1)], 4) },
    "when_full is spill here and refuse there": .chat {
      ($0.keys, $0.whenFull) = ([key(1)], .refuse)
    },
  ]

  @Test(arguments: disagreements.keys.sorted())
  func relaysThatDisagreeOnAServiceDoNotShareItAndSayWhy(cause: String) throws {
    let theirs = try #require(Self.disagreements[cause])
    try network(chain(of: 2), [.chat { $0.keys = [key(1)] }, theirs]) { world in
      let theirKey = theirs.service(try ServiceType("chat"))?.keys.first
      let seats = [world.addPeer(key: key(1)).join(), world.addPeer(key: theirKey, at: [1]).join()]
      world.settle()
      #expect(seats.allSatisfy { $0.isSeated && $0.view.isEmpty })
      let causes = world.relays[0].notices.compactMap {
        if case .notShared(_, _, let cause) = $0 { cause } else { nil }
      }
      #expect(causes == [cause])
    }
  }

  @Test func aKeyCanBeChangedOneRelayAtATime() {
    network(chain(of: 2), [.chat { $0.keys = [key(1), key(2)] }, .chat { $0.keys = [key(1)] }]) {
      world in
      let seats = [world.addPeer(key: key(2)).join(), world.addPeer(key: key(1), at: [1]).join()]
      world.settle()
      #expect(seats.map(\.view.count) == [1, 1])
    }
  }

  @Test func aRelayThatHearsOfTheClockSecondHandUnseatsNobody() {
    network(chain(of: 3)) { world in
      for link in world.links { link.cut() }
      world.run(for: .seconds(100))
      let seats = (0..<8).map { world.seat("p\($0)", in: "chat/lobby/red") }
      world.run(for: .seconds(5))
      for relay in world.relays.dropFirst() {
        relay.kill()
        relay.start()
      }
      world.links[1].heal()
      world.run(for: .seconds(1))
      let newcomer = world.seat("newcomer", in: "chat/lobby/red", at: [2])
      world.seat("bystander", at: [1])
      world.links[0].heal()
      world.run(for: .seconds(2))
      #expect(newcomer.core.ending?.reason == .full)
      #expect(seats.allSatisfy { $0.isSeated })
    }
  }

  @Test func changesOfInfoOnASlowLinkAreMergedAndStillComeBeforeTheNextMessage() throws {
    var policy = Policy()
    policy.limits.infoUpdatesPerSecond = 1000
    try network(chain(of: 2), [policy]) { world in
      let (near, far) = (world.seat("near"), world.seat("far", at: [1]))
      let wire = try #require(world.links[0].wire)
      wire.up.budget = 0
      for number in 0..<3000 {
        near.peer.setInfo(["n": "\(number)", "pad": String(repeating: "x", count: 200)])
        world.settle()
      }
      near.send("chat")
      wire.up.budget = 50_000
      world.run(for: .milliseconds(500))
      #expect(far.events.last?.text == "chat")
      #expect(far.info(of: near)?["n"] == "2999")
    }
  }

  @Test func aBridgeBetweenServicesStopsAtARelayThatServesOnlyOne() {
    network(chain(of: 2), [.bridging(("news/lobby", "chat/lobby", nil)), .chat { _ in }]) { world in
      let (near, far) = (world.seat("near"), world.seat("far", at: [1]))
      let sender = world.seat("sender", in: "news")
      sender.send("headline")
      sender.flush()
      world.settle()
      #expect(sender.names == ["near"] && sender.flushes == [nil])
      #expect(near.story == ["headline"] && far.story == [])
      #expect(world.relays[0].notices.contains { if case .notShared = $0 { true } else { false } })
    }
  }

  @Test func aClientIsNotToldThatARelayWhichDisputesItsServiceIsLinked() {
    network(chain(of: 3), [Policy(), .chat { $0.terms.meshSize = 4 }, Policy()]) { world in
      let (chat, other) = (world.seat("a"), world.seat("b", in: "other"))
      #expect(chat.peer.core.linkedRelays == [NodeID(high: 0, low: 2)])
      #expect(other.peer.core.linkedRelays.count == 2)
    }
  }

  @Test func aDepartureIsHeardOfThoughTheChannelStartedOver() {
    network(chain(of: 2)) { world in
      let (leaver, watcher) = (world.seat("leaver"), world.seat("watcher", at: [1]))
      world.links[0].cut()
      leaver.leave()
      world.settle()
      world.relays[0].reload {
        $0.bridges = [try! Bridge(from: .init("x/a"), to: .init("x/b"), reach: .everything)]
      }
      world.links[0].heal()
      world.run(for: .seconds(5))
      #expect(watcher.story == ["leaver left"])
    }
  }
}
