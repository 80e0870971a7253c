import EightwayPeerCore
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct TransferTests {
  @Test func aStreamCrossesRelaysAndSurvivesTheDeathOfOne() {
    network(chain(of: 2), flow: .small) { world in
      let (writer, reader) = (world.seat("writer", at: [0, 1]), world.seat("reader", at: [1]))
      world.links[0].wire?.up.budget = 20_000
      _ = try? writer.transfer(100_000, to: reader.id)
      world.settle()
      #expect((1..<100_000).contains(reader.transfers[0].position))
      world.killRelay()
      world.run(for: .seconds(5))
      #expect(reader.transfers[0].isWhole)
    }
  }

  @Test func aStreamThatIsNotReadStopsItsWriterAndNothingElse() {
    scenario { world in
      let (writer, reader) = (world.seat("writer"), world.seat("reader"))
      reader.isReading = false
      let stream = try? writer.transfer(200_000, to: reader.id)
      writer.send("chat")
      world.run(for: .seconds(10))
      #expect(stream?.position == 65_536)
      reader.isReading = true
      world.settle()
      #expect(reader.story == ["chat"] && reader.transfers[0].isWhole)
    }
  }

  /// One without the feature `resume` gets an error at both ends instead.
  @Test(arguments: [Features.client, .transfers])
  func aReaderThatIsGivenUpLosesMessagesButItsStreamOnlyPauses(features: Features) throws {
    try scenario(flow: .small) { world in
      let (writer, other) = (world.seat("writer"), world.seat("other"))
      let reader = world.addPeer(
        SwiftCore(try DisplayName("reader"), features: features, in: world)
      )
      .join()
      world.settle()
      reader.peer.goAway()
      let stream = try writer.transfer(100_000, to: reader.id)
      world.send(0..<20, from: writer)
      reader.peer.comeBack()
      world.run(for: .seconds(2))
      #expect(other.story == texts(0..<20) && reader.story.first == "gap writer")
      #expect(stream.failure?.reason == (features == .client ? nil : .undelivered))
      #expect((reader.transfers.first?.isWhole == true) == (features == .client))
    }
  }

  @Test func onePeerCannotKeepMoreThanSoManyStreamsOpen() {
    scenario { world in
      let (writer, reader) = (world.seat("writer"), world.seat("reader"))
      let streams = (0..<1025).compactMap { _ in try? writer.transfer(1, to: reader.id) }
      for stream in streams { stream.isPaused = true }
      world.settle()
      #expect(streams.compactMap(\.failure?.reason) == [.busy])
    }
  }

  @Test func manyFilesTakeTurnsAndAllArrive() throws {
    var flow = FlowLimits()
    (flow.offeredFiles, flow.acceptedFiles) = (6, 2)
    try scenario(flow: flow) { world in
      let (writer, reader) = (world.seat("writer"), world.seat("reader"))
      let files = try (0..<20).map { _ in try writer.transfer(100, as: .file, to: reader.id) }
      var most = (offered: 0, moving: 0)
      writer.peer.endTurn()
      while world.turn() {
        most.offered = max(most.offered, reader.transfers.count { !$0.isOver })
        most.moving = max(most.moving, files.count { $0.position > 0 && !$0.isOver })
      }
      #expect(most == (6, 2))
      #expect(files.allSatisfy { $0.isWhole })
    }
  }

  @Test func aFileEndsThoughAVeryLongQueueOfSendsIsAheadOfItsLastSignal() throws {
    try scenario(flow: .small) { world in
      let (writer, reader) = (world.seat("writer"), world.seat("reader"))
      let file = try writer.transfer(100, as: .file, to: reader.id)
      file.isPaused = true
      world.settle()
      reader.transfers[0].isPaused = true
      file.isPaused = false
      world.settle()

      reader.peer.goAway()
      reader.core.send(
        [UInt8](repeating: 0, count: 12_000), topic: .none, to: .mesh, isReliable: true
      ) { _ in }
      for _ in 0..<65_536 {
        reader.core.send([], topic: .none, to: .lives([]), isReliable: true) { _ in }
      }
      reader.transfers[0].isPaused = false
      reader.peer.comeBack()
      world.run(for: .seconds(20)) { file.isOver }
      #expect(file.isWhole)
    }
  }

  @Test func aPeerThatProvokesRejectionsWithoutEndIsRefused() {
    scenario(.chat { $0.patience = .seconds(600) }, flow: .small) { world in
      let (seat, raw) = (world.seat("seat"), RawPeer.attached(to: world))
      raw.join()
      raw.send(.track(slot: 1, ref: 0, life: seat.life, floor: 0, isFirst: true))
      seat.send("fills the window", padding: 12_000)
      for number in 1...140 {
        var batch = Batch(topic: .none, kind: .signals)
        for _ in 0..<500 {
          // A file has no credit until it is accepted.
          for signal in [Signal.open(id: 1, size: 1, name: ""), .data(id: 1, [0])] {
            signal.bytes.withUnsafeBytes { batch.append($0) }
          }
        }
        raw.send(.send(slot: 1, number: number, audience: .everyone, batch: batch), .flush(slot: 1))
        #expect(seat.story == (number * 500 > 65_536 ? ["raw refused"] : []))
      }
    }
  }

  @Test func aStreamEndsAtBothEndsThoughOnlyOneSawTheOtherLeave() {
    scenario(.chat { $0.terms.grace = .seconds(5) }) { world in
      let (writer, reader) = (world.seat("writer"), world.seat("reader"))
      reader.isReading = false
      let stream = try? writer.transfer(200_000, to: reader.id)
      world.run(for: .seconds(1))
      reader.peer.goAway()
      world.run(for: .seconds(10))
      #expect(stream?.failure?.reason == .timeout)
      reader.peer.comeBack()
      reader.isReading = true
      world.run(for: .seconds(2))
      #expect(reader.transfers.first?.failure?.reason == .undelivered)
    }
  }
}
