import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// Promise 9. Each step of the relay's work is given a cost on a simulated stopwatch.
@Suite struct FairnessTests {
  enum Load: CaseIterable {
    case reliableFlood, unreliableFlood, joinLoop, infoChanges, reload, massDeparture, status
  }

  static let millisecond = 1_000_000

  /// Sixty peers in the lobby and in ten classes each, and one that writes what it likes.
  func fill(_ world: World) -> (crowd: [SimSeat], noisy: RawPeer) {
    let crowd = (0..<60).map { world.seat("p\($0)") }
    for (number, seat) in crowd.enumerated() {
      for lesson in 0..<10 { seat.peer.join("chat/class-\(number)-\(lesson)") }
    }
    let noisy = RawPeer.attached(to: world)
    noisy.join()
    for (ref, seat) in crowd.enumerated() {
      seat.isReading = false
      noisy.send(.track(slot: 1, ref: ref, life: seat.life, floor: 0, isFirst: true))
    }
    return (crowd, noisy)
  }

  func start(_ load: Load, in world: World, crowd: [SimSeat], noisy: RawPeer) {
    func repeatedly(_ frames: (Int) -> [PeerFrame]) {
      noisy.wire.up.write((1...300).flatMap(frames).flatMap(\.encoded))
    }
    let batch = Batch([[1]])
    switch load {
    case .reliableFlood:
      repeatedly { [.send(slot: 1, number: $0, audience: .everyone, batch: batch)] }
    case .unreliableFlood:
      repeatedly { _ in [.send(slot: 1, number: 0, audience: .everyone, batch: batch)] }
    case .joinLoop:
      noisy.send(.leave(slot: 1))
      repeatedly {
        let request = JoinRequest(
          slot: 1 + $0, life: UInt64(1 + $0), session: try! Label("lobby"), mesh: nil)
        return [.join(request), .leave(slot: 1 + $0)]
      }
    case .infoChanges:
      for seat in crowd {
        seat.peer.setInfo(["k": "v"])
        seat.peer.endTurn()
      }
    case .reload:
      world.relays[0].reload {
        $0.bridges = Policy.bridging(("chat/class-*", "chat/teachers", nil)).bridges
      }
    case .massDeparture:
      for seat in crowd { world.crash(seat.peer) }
    case .status:
      for _ in 0..<100 { world.router?.requestStatus(listing: .max) }
    }
  }

  @Test(arguments: Load.allCases, ["calm/pair", "chat/pair"])
  func anotherSessionIsHeardLongBeforeAHeavyLoadIsDone(load: Load, path: String) {
    scenario { world in
      let (crowd, noisy) = fill(world)
      let (speaker, listener) = (world.seat("a", in: path), world.seat("b", in: path))
      world.stepTime = Self.millisecond
      let began = world.workTime
      start(load, in: world, crowd: crowd, noisy: noisy)
      world.turn()

      let sent = world.workTime
      speaker.send("hello")
      speaker.peer.endTurn()
      while listener.texts.isEmpty, world.turn() {}
      let waited = world.workTime - sent
      #expect(listener.texts == ["hello"] && world.router?.wantsTurn == true)
      world.settle()
      #expect(waited < (world.workTime - began) / 2 && waited < 50 * Self.millisecond)
    }
  }

  @Test func heartbeatsGoOutAndNobodyTimesOutHoweverMuchInputWaits() {
    scenario { world in
      let (seat, noisy) = (world.seat("seat"), RawPeer.attached(to: world))
      noisy.join()
      let send = PeerFrame.send(slot: 1, number: 0, audience: .everyone, batch: Batch([[1]]))
      noisy.wire.up.write(repeatElement(send.encoded, count: 5000).flatMap { $0 })
      world.stepTime = 20 * Self.millisecond
      while world.workTime < 30_000 * Self.millisecond {
        let before = world.workTime
        seat.peer.endTurn()
        world.turn()
        world.skip(.milliseconds(1 + (world.workTime - before) / Self.millisecond))
        world.endRelayTurn()
      }
      #expect(world.router?.status(listing: 0).totals.messages ?? .max < 5000)
      #expect(noisy.frames.count { $0 == .ping } >= 5)
      #expect(!noisy.isClosed && seat.peer.dials == 1)
    }
  }

  /// Sixty peers never read, and an idle one's heartbeat falls due just after theirs.
  func writesBeforeAHeartbeat(in world: World, costing writeTime: Int) -> Int {
    let speaker = world.seat("speaker")
    let crowd = (0..<60).map { _ in RawPeer.attached(to: world) }
    for raw in crowd { raw.join() }
    for raw in crowd { raw.wire.down.isStalled = true }
    for number in 0..<5 { speaker.send("\(number)", padding: 1000) }
    world.run(for: .milliseconds(100))
    let idle = RawPeer.attached(to: world)
    for raw in crowd { raw.wire.down.deferredWork = writeTime }

    let before = crowd.reduce(0) { $0 + $1.wire.down.writeCount }
    world.stepTime = Self.millisecond
    world.skip(Limits.heartbeat)
    world.endRelayTurn()
    while idle.frames.last != .ping, world.turn() {}
    #expect(idle.frames.last == .ping)
    return crowd.reduce(0) { $0 + $1.wire.down.writeCount } - before
  }

  @Test func aHeartbeatDoesNotWaitWhileTheBacklogsOfOthersAreWritten() {
    scenario(flow: .small) { world in
      #expect(writesBeforeAHeartbeat(in: world, costing: 20 * Self.millisecond) < 30)
    }
  }

  @Test func aHeartbeatDoesNotWaitWhileOthersAreClosedForTheirBacklogs() {
    var policy = Policy()
    policy.limits.memory = 200_000
    scenario(policy, flow: .small) { world in
      func closed() -> Int { world.router?.status(listing: 0).counts.away ?? 0 }
      _ = writesBeforeAHeartbeat(in: world, costing: 0)
      let first = closed()
      world.settle()
      #expect(first < closed())
    }
  }

  @Test func theStatusNamesWhoeverCausesMostWork() throws {
    try scenario { world in
      let (crowd, noisy) = fill(world)
      world.stepTime = Self.millisecond
      start(.unreliableFlood, in: world, crowd: crowd, noisy: noisy)
      crowd[0].send("one")
      world.settle()
      let busiest = try #require(world.router?.status(listing: 0).busiest)
      #expect(busiest.prefix(2).map(\.name) == ["raw", "p0"])
      #expect(busiest[0].messagesPerSecond == 300 && busiest[0].load > busiest[1].load)
    }
  }

  @Test func aReloadThatConcernsAnotherServiceCostsNextToNothing() {
    scenario { world in
      _ = fill(world)
      world.stepTime = Self.millisecond
      world.relays[0].reload { $0.bridges = Policy.bridging(("calm/a", "calm/b", nil)).bridges }
      #expect(world.router?.wantsTurn == false && world.workTime < 10 * Self.millisecond)
    }
  }
}
