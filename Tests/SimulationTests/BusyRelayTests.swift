import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// How a relay saves work on many small messages: it holds writes, and routes bursts of batches.
@Suite struct BusyRelayTests {
  /// Four sessions of eight, on a relay that takes about 0.1 ms over each write.
  func game(in world: World) -> [SimSeat] {
    defer { world.stepTime = 200_000 }
    return (0..<32).map { world.seat("p\($0)", in: "chat/table-\($0 % 4)") }
  }

  /// Each sends at about 30 Hz. `each` is called every millisecond.
  func play(_ players: [SimSeat], in world: World, rounds: Int, each: () -> Void = {}) {
    for player in repeatElement(players, count: rounds).joined() {
      player.send("move")
      world.run(for: .milliseconds(1))
      each()
    }
  }

  func isHeardAtOnce(_ speaker: SimSeat, by listener: SimSeat, in world: World) -> Bool {
    let before = listener.story.count
    speaker.send("now")
    world.settle()
    return listener.story.count == before + 1
  }

  @Test func aBusyRelayPutsSeveralMessagesInEachWriteAndHoldsNoneForLong() {
    scenario { world in
      let players = game(in: world)
      play(players, in: world, rounds: 4)
      let (reader, pipe) = (players[0], players[0].peer.wire!.down)
      let (writes, heard) = (pipe.writeCount, reader.story.count)
      play(players, in: world, rounds: 10)
      #expect(pipe.writeCount - writes < (reader.story.count - heard) / 2)
      world.run(for: .milliseconds(30))
      #expect(players.allSatisfy { $0.story.count == 14 * 7 })
    }
  }

  @Test func aQuietServiceIsNotHeldForABusyOne() {
    scenario { world in
      let (speaker, listener) = (world.seat("a", in: "calm"), world.seat("b", in: "calm"))
      play(game(in: world), in: world, rounds: 5) {
        #expect(isHeardAtOnce(speaker, by: listener, in: world))
      }
    }
  }

  @Test func aFullDatagramIsNotHeld() {
    scenario { world in
      let (speaker, listener) = (world.seat("a"), world.seat("b"))
      speaker.send("first", reliable: false)
      let paths = [speaker, listener].map { UDPPath($0.peer, in: world) }
      func carry() { for path in paths { path.carry(in: world) } }
      play(game(in: world), in: world, rounds: 15, each: carry)
      for text in ["at once", "held", "fills it"] {
        speaker.send(text, padding: 700, reliable: false)
        carry()
        if text == "held" { #expect(listener.story.last != "held") }
      }
      #expect(listener.story.last == "fills it")
    }
  }

  @Test func nothingIsHeldOnceTheLoadHasPassed() {
    scenario { world in
      let players = game(in: world)
      play(players, in: world, rounds: 4)
      func isPrompt() -> Bool {
        (0..<3).allSatisfy { _ in isHeardAtOnce(players[0], by: players[4], in: world) }
      }
      #expect(!isPrompt())
      world.run(for: .milliseconds(200))
      #expect(isPrompt())
    }
  }

  /// The numbers of the batches that each of two readers gets, when `sends` come in one read.
  func deliveries(floors: [Int] = [0, 0], _ sends: [PeerFrame]) -> (readers: [[Int]], Failure?) {
    let world = World()
    let peers = (0..<3).map { _ in RawPeer.attached(to: world) }
    for peer in peers { peer.join() }
    for (ref, reader) in peers.dropFirst().enumerated() {
      let life = Life(peer: reader.signer.id, number: 1)
      peers[0].send(.track(slot: 1, ref: ref, life: life, floor: floors[ref], isFirst: true))
    }
    peers[0].send(bytes: sends.flatMap(\.encoded))
    let numbers = peers.dropFirst().map { reader in
      reader.frames.compactMap { if case .deliver(_, let number, _) = $0 { number } else { nil } }
    }
    return (numbers, peers[0].closing)
  }

  func send(_ number: Int, to audience: Audience = .everyone, size: Int = 8) -> PeerFrame {
    .send(
      slot: 1, number: number, audience: audience, batch: Batch([.init(repeating: 1, count: size)]))
  }

  @Test func aBurstKeepsToEachBatchsAudienceAndEachReadersFloor() {
    let sends = [
      send(1), send(2), send(3), send(4, to: .listed([1])), send(5, to: .listed([1])), send(6),
      send(0), send(7), send(8, size: 3000), send(9), send(10),
    ]
    #expect(
      deliveries(floors: [0, 2], sends).readers == [
        [1, 2, 3, 6, 0, 7, 8, 9, 10], [3, 4, 5, 6, 0, 7, 8, 9, 10],
      ])
  }

  @Test func theBatchesBeforeABadOneInABurstAreStillDelivered() {
    let (readers, closing) = deliveries([send(1), send(2), send(4), send(5)])
    #expect(readers == [[1, 2], [1, 2]] && closing?.reason == .protocolError)
  }
}
