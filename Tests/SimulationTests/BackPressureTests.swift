import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct BackPressureTests {
  enum Stall: CaseIterable {
    case appStopsReading, socketStops, goesAway
  }

  /// With the real window, at 8 MB/s for 5 s.
  @Test(arguments: Stall.allCases)
  func oneStuckPeerOfThirtyHoldsUpTheRestOnceAndNoLongerThanPatience(stall: Stall) {
    scenario { world in
      let seats = (0..<30).map { world.seat("p\($0)") }
      let (sender, stuck, healthy) = (seats[0], seats[29], seats[1..<29])
      switch stall {
      case .appStopsReading: stuck.isReading = false
      case .socketStops: stuck.peer.wire?.stall()
      case .goesAway: stuck.peer.goAway()
      }
      stuck.peer.mayDial = false

      var (waits, mostHeld) = ([Interval](), 0)
      for number in 0..<100 {
        let start = world.now
        sender.send("\(number)", padding: 400_000)
        world.run(for: .seconds(60)) { sender.waitingSends == 0 }
        if world.now > start { waits.append(world.now - start) }
        mostHeld = max(mostHeld, world.router?.heldBytes ?? 0)
        world.run(for: .milliseconds(50))
      }
      #expect(waits.count == 1)
      #expect(waits.allSatisfy { $0 <= .seconds(2) })
      #expect(mostHeld < 9 << 20)
      #expect(healthy.allSatisfy { $0.story == texts(0..<100) })
      #expect(
        !sender.story.isEmpty && sender.story.allSatisfy { $0.hasSuffix("undelivered to p29") })
      #expect(world.router?.drops[.recipientStuck] ?? 0 > 0)

      stuck.isReading = true
      stuck.peer.wire?.resume()
      stuck.peer.comeBack()
      world.run(for: .seconds(2))
      #expect(stuck.story.contains("gap p0"))
      #expect(stuck.story.last == "99")
    }
  }

  @Test func twoPeersThatStickTogetherAreWaitedForTogether() {
    scenario(flow: .small) { world in
      let seats = (0..<4).map { world.seat("p\($0)") }
      for seat in seats[2...] { seat.peer.goAway() }
      world.send(0..<50, from: seats[0])
      #expect(seats[1].story == texts(0..<50))
      #expect(world.now - .zero <= .seconds(2))
    }
  }

  @Test func aSenderWhoseOnlyRecipientIsStuckWaitsAndLosesNothing() {
    scenario(flow: .small) { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      reader.isReading = false
      for number in 0..<40 { sender.send("\(number)", padding: 1000) }
      world.run(for: .seconds(120))
      #expect(sender.waitingSends > 0)
      reader.isReading = true
      world.run(for: .seconds(1))
      #expect(reader.story == texts(0..<40))
    }
  }

  @Test func aSlowButSteadyReaderSlowsTheSenderAndLosesNothing() {
    scenario(flow: .small) { world in
      let (sender, fast, slow) = (world.seat("sender"), world.seat("fast"), world.seat("slow"))
      slow.isReading = false
      for number in 0..<60 { sender.send("\(number)", padding: 1000) }
      for _ in 0..<70 {
        slow.read(atMost: 1)
        world.run(for: .seconds(1))
      }
      #expect(slow.story == texts(0..<60))
      #expect(fast.story == texts(0..<60))
    }
  }

  @Test func aPeerThatIsNotReadingCanStillSend() {
    scenario(flow: .small) { world in
      let (deaf, other) = (world.seat("deaf"), world.seat("other"))
      deaf.isReading = false
      for number in 0..<40 { other.send("\(number)", padding: 1000) }
      world.settle()
      world.send(0..<100, from: deaf)
      #expect(other.texts == texts(0..<100))
    }
  }

  @Test func aFlushGivesUpOnAPeerThatStaysStuckForTheGrace() {
    scenario(flow: .small) { world in
      let (sender, deaf) = (world.seat("sender"), world.seat("deaf"))
      deaf.isReading = false
      for number in 0..<8 { sender.send("\(number)", padding: 1000) }
      sender.flush()
      world.run(for: .seconds(31))
      #expect(sender.flushes == [])
      world.run(for: .seconds(2))
      #expect(sender.flushes.map { $0?.reason } == [.undelivered])
    }
  }

  @Test func aBusySenderDoesNotStarveAnotherOnACongestedConnection() {
    scenario(flow: .small) { world in
      let (busy, quiet, reader) = (world.seat("busy"), world.seat("quiet"), world.seat("reader"))
      reader.peer.wire?.down.isStalled = true
      for number in 0..<10 { busy.send("\(number)", padding: 1000) }
      world.settle()
      quiet.send("a word")
      world.settle()
      reader.peer.wire?.resume()
      world.settle()
      #expect(reader.texts.prefix(8).contains("a word"))
    }
  }

  @Test func aReaderThatIsWorkingThroughOthersMessagesIsNotStuck() {
    scenario(flow: .small) { world in
      let (first, second, slow) = (world.seat("first"), world.seat("second"), world.seat("slow"))
      slow.isReading = false
      for number in 0..<8 { first.send("a\(number)", padding: 1000) }
      world.settle()
      for number in 0..<20 { second.send("b\(number)", padding: 1000) }
      for _ in 0..<40 {
        slow.read(atMost: 1)
        world.run(for: .seconds(1))
      }
      #expect(slow.texts.count == 28)
      #expect(second.story.allSatisfy { $0.hasPrefix("a") })
    }
  }

  @Test(arguments: [0, 1])
  func aReaderThatMissedTheEndOfAStreamGetsAGapBeforeItsSenderLeaves(relay: Int) {
    network(chain(of: 2), flow: .small) { world in
      let (sender, _, deaf) = (
        world.seat("sender"), world.seat("other"), world.seat("deaf", at: [relay])
      )
      deaf.isReading = false
      world.send(0..<30, from: sender)
      sender.leave()
      world.settle()
      deaf.read()
      #expect(deaf.story.suffix(2) == ["gap sender", "sender left"])
    }
  }

  @Test func whenMemoryIsShortSendersAreSlowedAndAStuckPeerStillHoldsUpNobody() {
    var policy = Policy()
    policy.limits.memory = 24_000
    scenario(policy, flow: .small) { world in
      let (healthy, stuck) = (world.seat("healthy"), world.seat("stuck"))
      let senders = (0..<4).map { world.seat("s\($0)") }
      stuck.isReading = false
      // No window ever fills, yet together they are well over the limit.
      var mostHeld = 0
      for number in 0..<9 {
        for sender in senders { sender.send("\(number)", padding: 1000) }
        world.settle()
        mostHeld = max(mostHeld, world.router?.heldBytes ?? 0)
      }
      world.run(for: .seconds(3))
      #expect(healthy.texts.count == 36)
      #expect(mostHeld <= 24_000)
      #expect(senders.allSatisfy { $0.peer.dials == 1 })
    }
  }

  @Test func aSenderThatOvershootsTheMemoryLimitIsPutOffAndLosesNothing() {
    var policy = Policy()
    policy.limits.memory = 5000
    scenario(policy, flow: .small) { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      reader.peer.goAway()
      sender.peer.wire?.down.isStalled = true
      for number in 0..<8 { sender.send("\(number)", padding: 1000) }
      world.settle()
      #expect(world.router?.heldBytes == 0)
      sender.peer.wire?.resume()
      reader.peer.comeBack()
      world.run(for: .seconds(10))
      #expect(sender.peer.dials > 1)
      #expect(reader.story == texts(0..<8))
    }
  }
}
