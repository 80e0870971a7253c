import EightwayTestKit
import EightwayWire
import Testing

/// When small writes between two relays on the backbone wait for each other.
@Suite struct CoalescingTests {
  let world = QuietFleetTests().fleet(of: 2)
  let sender: SimSeat
  let reader: SimSeat

  init() { (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1])) }

  func setPath(kilobits: Int = 10_000, roundTrip: Int) {
    world.links[0].wire?.follow(Route(kilobits: kilobits, roundTrip: roundTrip, in: world))
  }

  /// How many writes 50 messages take when they are 20 ms apart. They must all arrive.
  func writesOfABurst() -> Int {
    let (pipe, had) = (world.links[0].wire!.down, reader.story.count)
    let before = pipe.writeCount
    for number in had..<had + 50 {
      sender.send("\(number)")
      world.run(for: .milliseconds(20))
    }
    world.run(for: .milliseconds(500))
    #expect(reader.story == texts(0..<had + 50))
    return pipe.writeCount - before
  }

  @Test func smallWritesWaitForEachOtherOnlyWhileThePathHasAQueue() {
    func writes(roundTrip: Int, after bursts: Int) -> Int {
      setPath(roundTrip: roundTrip)
      for _ in 0..<bursts { _ = writesOfABurst() }
      return writesOfABurst()
    }
    #expect(writes(roundTrip: 20, after: 2) >= 50)
    #expect(writes(roundTrip: 300, after: 2) < 20)
    #expect(writes(roundTrip: 20, after: 8) >= 50)
    // A delay that never varies turns out to be the path's own.
    #expect(writes(roundTrip: 300, after: 90) >= 50)
  }

  /// The path has just been slow for two bursts, and is quick again.
  func startCoalescing() {
    for roundTrip in [20, 300, 300, 20] {
      setPath(roundTrip: roundTrip)
      _ = writesOfABurst()
    }
  }

  @Test func aRelayThatIsStoppingHoldsNothingBack() {
    startCoalescing()
    let had = reader.story.count
    for text in ["first", "held"] {
      sender.send(text)
      world.run(for: .milliseconds(20))
    }
    #expect(!reader.story.contains("held"))
    world.relays[0].drain()
    world.run(for: .milliseconds(20))
    #expect(reader.story.dropFirst(had).prefix(2) == ["first", "held"])
  }

  @Test func aPathThatHasBecomeLongerWhileIdleIsNoQueue() {
    startCoalescing()
    setPath(roundTrip: 300)
    world.run(for: .seconds(125))
    for _ in 0..<2 { #expect(writesOfABurst() >= 50) }
  }

  @Test(arguments: [2000, 256], [true, false])
  func theQueueThatBulkMakesStartsNoCoalescing(kilobits: Int, isOutgoing: Bool) throws {
    setPath(kilobits: kilobits, roundTrip: 20)
    _ = writesOfABurst()
    let (from, to) = isOutgoing ? (sender, reader) : (reader, sender)
    let stream = try from.transfer(kilobits * 750, to: to.id)
    for _ in 0..<200 where !stream.isWhole {
      sender.send("beside")
      world.run(for: .milliseconds(100))
    }
    world.run(for: .seconds(1))
    let had = reader.story.count
    for count in 1...10 {
      sender.send("after")
      world.run(for: .milliseconds(50))
      #expect(stream.isWhole && reader.story.count == had + count)
    }
  }

  @Test func aFlushDoesNotWaitWhileSmallWritesDo() {
    startCoalescing()
    for count in 1...5 {
      sender.send("urgent")
      sender.flush()
      world.run(for: .milliseconds(40))
      #expect(sender.flushes.count == count)
    }
  }
}
