import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct LimitTests {
  func limited(_ change: (inout RelayLimits) -> Void) -> Policy {
    var policy = Policy()
    change(&policy.limits)
    return policy
  }

  @Test func pastTheHandshakeLimitNewcomersAreToldWhyUntilTheIdleOnesTimeOut() {
    scenario(limited { ($0.handshakes, $0.handshakeTimeout) = (3, .seconds(4)) }) { world in
      let inside = world.seat("inside")
      let idle = (0..<3).map { _ in RawPeer(in: world) }
      let late = RawPeer(in: world)
      _ = late.greet()
      #expect(late.closing?.message.contains("limits.handshakes") == true)

      world.run(for: .seconds(4))
      #expect(idle.allSatisfy { $0.closing?.reason == .timeout })
      #expect(world.seat("next").names == ["inside"] && inside.peer.dials == 1)
    }
  }

  @Test func oneAddressThatFillsTheHandshakesKeepsNoOtherOut() {
    scenario(limited { $0.handshakes = 3 }) { world in
      let idle = (0..<3).map { _ in RawPeer(in: world) }
      let other = world.addPeer("other")
      other.host = "10.0.0.2"
      let seat = other.join()
      world.settle()
      #expect(seat.isSeated && idle.map(\.closing?.reason) == [.busy, nil, nil])
    }
  }

  @Test func aPeerThatFailsOverToAFullRelayKeepsTryingAndLosesNothing() {
    network(chain(of: 2), [Policy(), limited { $0.peers = 2 }]) { world in
      let (mover, reader) = (world.seat("mover", at: [0, 1]), world.seat("reader", at: [1]))
      world.seat("away", at: [1]).peer.goAway()
      world.killRelay()
      mover.send("kept")
      world.run(for: .seconds(1))
      world.startRelay()
      world.run(for: .seconds(5))
      #expect(mover.isSeated && reader.story == ["kept"])
    }
  }

  @Test func onlySoManyConnectionsWaitToBeToldThatTheyAreRefused() {
    scenario(limited { $0.handshakes = 10 }) { world in
      let flood = (0..<1000).map { _ in RawPeer(in: world) }
      world.settle()
      #expect(flood.count { !$0.isClosed } == 10 + 256)
    }
  }

  @Test func oneAddressCannotTakeMoreThanItsConnections() {
    scenario(limited { $0.connectionsPerAddress = 2 }) { world in
      let seats = (0..<3).map { world.seat("p\($0)") }
      let other = world.addPeer("other")
      other.host = "10.0.0.2"
      let elsewhere = other.join()
      world.settle()
      #expect(elsewhere.names == ["p0", "p1"])
      world.crash(seats[0].peer)
      world.run(for: .seconds(1))
      #expect(seats[2].isSeated)
    }
  }

  @Test func aPeerThatIsAwayGetsBackInAtThePeerLimit() {
    scenario(limited { $0.peers = 2 }) { world in
      let seats = (0..<2).map { world.seat("p\($0)") }
      seats[0].peer.goAway()
      world.settle()
      let squatter = RawPeer.attached(to: world)
      seats[0].peer.comeBack()
      seats[1].send("welcome back")
      world.run(for: .seconds(1))
      #expect(seats[0].story == ["welcome back"] && !squatter.isClosed)
    }
  }

  @Test func aSessionTooManyIsRefusedAndThePeersOthersGoOn() {
    scenario(limited { $0.sessionsPerPeer = 2 }) { world in
      let peer = world.addPeer()
      let seats = ["chat/a", "chat/b", "chat/c"].map { peer.join($0) }
      world.settle()
      #expect(seats.map(\.isSeated) == [true, true, false])
      #expect(seats[2].core.ending?.message.contains("limits.sessions_per_peer") == true)
    }
  }

  @Test func joinsPastTheRateWaitTheirTurnAndThoseSeatedReturnFreely() {
    scenario(limited { $0.joinsPerSecond = 1 }) { world in
      let seats = (0..<15).map { world.seat("p\($0)") }
      #expect(seats.count(where: \.isSeated) == 10)
      let extra = seats[0].peer.join("chat/extra")
      seats[1].peer.redial()
      world.settle()
      #expect(extra.core.ending?.reason == .busy && seats[0].peer.dials == 1)
      #expect(seats[1].peer.core.isOnline)
      world.run(for: .seconds(6))
      #expect(seats.allSatisfy { $0.isSeated })
    }
  }

  @Test func infoPastTheRateIsMergedAndTheLatestAlwaysArrives() {
    scenario(limited { $0.infoUpdatesPerSecond = 1 }) { world in
      let (chatty, watcher) = (world.seat("chatty"), world.seat("watcher"))
      for number in 1...500 {
        chatty.peer.setInfo(["n": "\(number)"])
        world.settle()
      }
      world.run(for: .seconds(2))
      #expect(watcher.events.count { if case .changed = $0 { true } else { false } } == 11)
      #expect(watcher.info(of: chatty) == ["n": "500"])
      #expect(world.router?.drops[.infoSuperseded] == 489)
    }
  }

  @Test func unfinishedFramesCannotTakeMoreThanTheirShareOrKeepIt() {
    scenario(limited { $0.memory = 32 << 20 }) { world in
      // A client of 0.1 sends a large message in one frame.
      let sender = world.addPeer(SwiftCore(try! DisplayName("sender"), features: nil, in: world))
        .join()
      let reader = world.seat("reader")
      let tricklers = (0..<2).map { _ in RawPeer.attached(to: world) }
      for raw in tricklers { raw.send(bytes: [0, 0x30, 0, 0, 0x22]) }
      sender.send("large", padding: 3 << 20)
      world.carrySomeUp(from: sender.peer, count: 1000)
      world.run(for: .seconds(1))
      #expect(reader.texts.isEmpty && world.router?.heldBytes ?? .max < 8 << 20)

      for _ in 0..<3 {
        for raw in tricklers { raw.send(bytes: [0]) }
        world.run(for: .seconds(4))
      }
      #expect(tricklers.contains { $0.closing?.reason == .busy })
      #expect(reader.texts == ["large"] && sender.peer.dials == 1)
    }
  }

  @Test func peersThatNeverReadAreLetGoWhenTheirOutputTakesTooMuch() {
    scenario(limited { $0.memory = 16 << 20 }) { world in
      let (sender, healthy) = (world.seat("sender"), world.seat("healthy"))
      let deaf = (0..<6).map { _ in RawPeer.attached(to: world) }
      for raw in deaf {
        raw.join()
        raw.wire.down.isStalled = true
      }
      sender.send("large", padding: 2 << 20, reliable: false)
      world.run(for: .seconds(5))
      #expect(world.router?.status(listing: 0).counts.outputBytes ?? .max <= 4 << 20)
      #expect(healthy.texts == ["large"] && healthy.peer.dials == 1)
    }
  }
}
