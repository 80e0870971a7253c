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

  @Test func aReaderThatIsGivenUpEndsTheStreamWithAnErrorAtBothEnds() {
    scenario(flow: .small) { world in
      let (writer, reader, other) = (
        world.seat("writer"), world.seat("reader"), world.seat("other")
      )
      let stream = try? writer.transfer(100_000, to: reader.id)
      stream?.isPaused = true
      world.settle()
      reader.peer.goAway()
      stream?.isPaused = false
      _ = try? writer.transfer(100_000, to: other.id)
      world.run(for: .seconds(5))
      reader.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(other.transfers[0].isWhole)
      #expect(
        stream?.failure?.reason == .undelivered
          && reader.transfers[0].failure?.reason == .undelivered)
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
