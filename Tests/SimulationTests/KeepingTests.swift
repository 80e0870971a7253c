import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

private let day = Interval.seconds(86_400)

extension Policy {
  static func keeping(_ change: (inout KeepPolicy) -> Void = { _ in }) -> Policy {
    var keep = KeepPolicy()
    change(&keep)
    return .chat { $0.keep = keep }
  }
}

extension World {
  /// A peer alone on that box sends, waits for its confirmation, and leaves.
  func post(_ texts: [String], padding: Int = 0, key: String? = nil, at relay: Int = 0) {
    let seat = seat("writer", at: [relay])
    for text in texts { seat.send(text, padding: padding, key: key) }
    finish(seat)
  }

  func finish(_ seat: SimSeat) {
    seat.flush()
    run(for: .seconds(600)) { !seat.flushes.isEmpty }
    #expect(seat.flushes == [nil])
    seat.leave()
    run(for: .milliseconds(200))
  }

  /// What a new reader on that box is given.
  func history(at relay: Int = 0, in path: String = "chat", last: Int? = nil) -> [String] {
    let seat = seat("reader", in: path, at: [relay])
    let reader = seat.history(last: last)
    run(for: .seconds(10)) { reader.isCaughtUp }
    seat.leave()
    return reader.story
  }
}

@Suite struct KeepingTests {
  @Test func aBoxThatGivesALogAnAbsurdAgeSpoilsNoLaterEntry() {
    let world = World(policy: Policy.keeping().linked)
    world.post(["early"])
    let (other, log) = (RawRelay(in: world), world.relays[0].disk.contents.entries[0].id.log)
    var holdings = Holdings()
    holdings.logs = [
      LogSummary(log: log, head: 0, newest: 0, age: Limits.integer, assumedAge: Limits.integer)
    ]
    other.send(.sync(try! ServiceType("chat"), .have(holdings)))
    world.run(for: .seconds(1))
    world.post(["late"])
    #expect(world.history().last == "late")
  }

  @Test func whatALonePeerSentOutlivesEveryBoxAndIsReadOnAnother() {
    network(chain(of: 3), [.keeping()]) { world in
      world.post(texts(0..<50))
      for relay in world.relays { relay.kill() }
      for relay in world.relays { relay.start() }
      world.run(for: .seconds(2))
      #expect(world.history(at: 2) == texts(0..<50))
    }
  }

  @Test func aMessageIsDeliveredAtOnceButConfirmedOnlyOnceItIsOnTheDisk() {
    scenario(.keeping()) { world in
      let (sender, listener) = (world.seat("sender"), world.seat("listener"))
      world.relays[0].diskDelay = .seconds(2)
      sender.send("hi")
      sender.flush()
      world.run(for: .milliseconds(1900))
      #expect(listener.texts == ["hi"] && sender.flushes.isEmpty)
      world.run(for: .seconds(3))
      #expect(sender.flushes == [nil])
    }
  }

  @Test(arguments: 0..<8)
  func powerThatFailsAtAnyPointOfAWriteLosesAndRepeatsNothing(writes: Int) {
    network(chain(of: 2), [.keeping()]) { world in
      let sender = world.seat("sender", at: [0, 1])
      world.relays[0].disk.writesLeft = writes
      for text in texts(0..<6) {
        sender.send(text, topic: text)
        if text == "2" { world.settle() }
      }
      world.run(for: .seconds(1))
      #expect(world.relays[0].router == nil)
      world.relays[0].start()
      world.finish(sender)
      world.run(for: .seconds(2))
      #expect(world.history(at: 0).sorted() == texts(0..<6))
      #expect(world.history(at: 0) == world.history(at: 1))
    }
  }

  @Test func aSenderWhoseBoxDiesAfterStoringResendsAndThereIsOneCopyInOrder() {
    network(chain(of: 2), [.keeping()]) { world in
      let sender = world.seat("sender", at: [0, 1])
      sender.peer.wire?.down.isStalled = true
      for text in texts(0..<5) { sender.send(text, topic: text) }
      world.run(for: .milliseconds(500))
      world.relays[0].kill()
      sender.peer.wire?.cut()
      sender.send("5")
      world.finish(sender)
      world.relays[0].start()
      world.run(for: .seconds(2))
      #expect(world.relays[0].disk.contents.entries.count == 11)
      #expect(world.history(at: 0) == texts(0..<6) && world.history(at: 1) == texts(0..<6))
      #expect(world.history(last: 3) == texts(3..<6))
    }
  }

  @Test func aSenderThatMovesWaitsForItsEarlierMessagesToGetThereFirst() {
    network(chain(of: 2), [.keeping()]) { world in
      let sender = world.seat("sender", at: [0])
      world.links[0].route = Route(kilobits: 2000, roundTrip: 600, jitter: 0, in: world)
      world.run(for: .seconds(5))
      sender.send("0")
      sender.flush()
      world.settle()
      sender.peer.relays = [1]
      sender.peer.redial()
      let history = sender.history()
      sender.send("1")
      world.run(for: .seconds(5))
      #expect(history.story == ["0", "1"])
    }
  }

  @Test func aBoxThatIsCarriedBetweenTwoThatNeverMeetDeliversForBoth() {
    network(chain(of: 3), [.keeping()]) { world in
      for link in world.links { link.cut() }
      let sharer = world.seat("sharer", at: [0])
      let file = sharer.share(100_000)
      world.post(["west"], at: 0)
      world.post(["east"], at: 2)
      for link in [0, 1, 0].map({ world.links[$0] }) {
        link.heal()
        world.run(for: .seconds(5))
        link.cut()
        world.run(for: .seconds(100))
      }
      #expect(world.history(at: 0) == ["file", "west", "east"])
      let reader = world.seat("reader", at: [2])
      let history = reader.history()
      world.settle()
      var outcomes: [Failure?] = []
      reader.fetch(file) { outcomes.append($0) }
      world.run(for: .seconds(1))
      #expect(history.story == ["file", "west", "east"] && outcomes == [nil])
    }
  }

  @Test func aFileCrossesEachLinkOnceHoweverManyFetchIt() {
    network(chain(of: 3), [.keeping()]) { world in
      let readers = (0..<6).map { world.seat("reader", at: [1 + $0 % 2]) }
      let histories = readers.map { $0.history() }
      let file = world.seat("sharer").share(500_000)
      world.run(for: .seconds(2)) { histories.allSatisfy { $0.files == [file] } }
      var done = 0
      for reader in readers { reader.fetch(file) { if $0 == nil { done += 1 } } }
      world.run(for: .seconds(5))
      #expect(done == 6 && world.links.allSatisfy { (500_000..<550_000).contains($0.bytesMoved) })
    }
  }

  @Test func catchingUpAt64KilobitsFillsTheLinkAndLeavesRoomForChat() {
    network(chain(of: 2), [.keeping { $0.topics = .topics([.none]) }]) { world in
      world.links[0].cut()
      world.post(texts(0..<10), padding: 40_000)
      world.links[0].route = Route(kilobits: 64, roundTrip: 100, jitter: 0, in: world)
      world.links[0].heal()
      let (near, far) = (world.seat("near"), world.seat("far", at: [1]))
      let (history, start) = (far.history(), world.now)
      world.run(for: .seconds(10))
      for count in 1...10 {
        near.send("chat", topic: "live")
        world.run(for: .milliseconds(1500))
        #expect(far.texts.count == count)
      }
      world.run(for: .seconds(100)) { history.story.count == 10 }
      // The bytes alone take 50 s.
      #expect(history.story == texts(0..<10) && world.now - start < .seconds(65))
    }
  }

  @Test func aWriteMadeAfterSeeingAnotherWinsOnABoxThatIsStillOpeningItsStore() {
    network(chain(of: 2), [.keeping()]) { world in
      let first = world.seat("first")
      world.relays[1].diskDelay = .seconds(2)
      world.relays[1].kill()
      world.relays[1].start()
      world.run(for: .seconds(1))
      let second = world.seat("second", at: [1])
      // Each takes a version higher than the last, and so ahead of the time.
      for text in texts(0..<5) { first.send(text, key: "colour") }
      world.settle()
      #expect(second.story == texts(0..<5))
      second.send("later", key: "colour")
      world.relays[1].diskDelay = .zero
      for seat in [first, second] { world.finish(seat) }
      world.run(for: .seconds(5))
      #expect(world.history() == ["colour=later"])
    }
  }

  @Test func bothSidesOfASplitWriteKeysWithClocksAYearApartAndAllAgree() {
    network(chain(of: 2), [.keeping()]) { world in
      world.relays[1].dateAtStart += Int((day * 365).milliseconds)
      world.links[0].cut()
      world.run(for: .seconds(2))
      world.post(["old"], key: "removed", at: 1)
      world.links[0].heal()
      world.run(for: .seconds(2))
      world.links[0].cut()
      let (west, east) = (world.seat("west", at: [0]), world.seat("east", at: [1]))
      east.send("east", key: "both")
      world.run(for: .seconds(1))
      west.send("west", key: "both")
      west.remove("removed")
      world.settle()
      world.links[0].heal()
      world.run(for: .seconds(3))
      #expect(world.history(at: 0) == ["both=west", "removed=nil"])
      #expect(world.history(at: 1) == ["both=west", "removed=nil"])
    }
  }

  @Test func aReaderThatMovesToABoxWhichIsBehindStillEndsWithTheLatestValue() {
    network(chain(of: 2), [.keeping()]) { world in
      world.links[0].cut()
      world.post(["older"], key: "k", at: 1)
      world.post(["newer"], key: "k", at: 0)
      let seat = world.seat("reader", at: [0])
      let reader = seat.history()
      world.settle()
      seat.peer.relays = [1]
      seat.peer.redial()
      world.run(for: .seconds(1))
      world.links[0].heal()
      world.run(for: .seconds(3))
      #expect(reader.story == ["k=newer", "k=older", "k=newer"])
    }
  }

  @Test(arguments: [true, false])
  func aBoxThatReturnsAfterItsTimeBringsNothingBack(knowsDate: Bool) {
    network(chain(of: 2), [.keeping { $0.lifetime = .seconds(100) }]) { world in
      world.post(["old"])
      world.relays[1].kill()
      world.run(for: .seconds(300))
      world.post(["new"])
      if !knowsDate { world.relays[1].dateAtStart = 0 }
      world.relays[1].start()
      // With a date it needs no other box to tell it.
      world.links[0].mayDial = !knowsDate
      world.run(for: .seconds(3))
      #expect(world.history(at: 1) == (knowsDate ? [] : ["new"]) && world.history(at: 0) == ["new"])
    }
  }

  @Test func aBoxThatStartsIn1970AndLearnsTheDateKeepsItsMessagesForTheirTime() {
    scenario(.keeping { $0.lifetime = .seconds(100) }) { world in
      world.killRelay()
      let date = exchange(&world.relays[0].dateAtStart, with: 0)
      world.startRelay()
      world.post(["fresh"])
      world.relays[0].dateAtStart = date
      world.run(for: .seconds(90))
      #expect(world.history() == ["fresh"])
      world.run(for: .seconds(12))
      #expect(world.history() == [])
    }
  }

  @Test func aCarriedBoxWhoseDateIsPutRightOnTheWayStillDelivers() {
    network(chain(of: 3), [.keeping()]) { world in
      for link in world.links { link.cut() }
      let (carrier, month) = (world.relays[1], Int((day * 30).milliseconds))
      world.post(["reading"], at: 0)
      for (link, leap) in zip(world.links, [-month, month]) {
        carrier.kill()
        carrier.dateAtStart += leap
        carrier.start()
        link.heal()
        world.run(for: .seconds(70))
        link.cut()
      }
      #expect(world.history(at: 2) == ["reading"])
    }
  }

  @Test func aDateThatLeapsForwardCostsNothingThatIsWrittenLater() {
    network(chain(of: 3), [.keeping()]) { world in
      world.post(["before"])
      world.run(for: .seconds(1))
      world.relays[1].kill()
      world.relays[1].dateAtStart += Int((day * 30).milliseconds)
      world.relays[1].start()
      world.run(for: .seconds(5))
      world.post(["after"])
      world.run(for: .seconds(1))
      #expect(world.history(at: 1) == ["after"] && world.history(at: 2) == ["before", "after"])
      #expect(world.relays[1].notices.contains { "\($0)".hasPrefix("expiredWhileOff") })
    }
  }

  @Test func aFileThatIsSharedToSeveralSessionsCountsOnceAndNoMessageTakesOverHalf() {
    scenario(.keeping { $0.size = 100_000 }) { world in
      world.post(["homework"])
      let handout = [UInt8](repeating: 7, count: 40_000)
      for number in 1...4 {
        let seat = world.seat("teacher", in: "chat/class\(number)")
        seat.share(handout)
        world.run(for: .seconds(1))
        seat.leave()
      }
      let sender = world.seat("sender")
      sender.send("huge", padding: 60_000)
      world.run(for: .seconds(1))
      #expect(sender.story == ["1 not kept"])
      #expect(world.history() == ["homework"] && world.history(in: "chat/class1") == ["file"])
    }
  }

  @Test func aReaderReadsNoRowOfTopicsThatNoBridgeBringsIt() {
    var policy = Policy.keeping()
    policy.bridges = Policy.bridging(("chat/staff", "chat/class*", ["news"])).bridges
    scenario(policy, flow: .small) { world in
      let teacher = world.seat("teacher", in: "chat/staff")
      teacher.send("news", topic: "news")
      world.send(0..<1000, from: teacher)
      world.finish(teacher)
      let before = world.relays[0].disk.rowsRead
      #expect(world.history(in: "chat/class1", last: 5) == ["news"])
      #expect(world.relays[0].disk.rowsRead - before < 10)
    }
  }

  @Test func aReaderOutlastsARelayThatDoesNotKeepAndAReloadThatStopsKeeping() {
    network(chain(of: 2), [.keeping(), .chat { _ in }]) { world in
      let seat = world.seat("reader", at: [0])
      let reader = seat.history()
      world.post(["0"])
      for (relay, text) in [(1, "1"), (0, "2")] {
        seat.peer.relays = [relay]
        seat.peer.redial()
        world.post([text])
      }
      #expect(reader.story == texts(0..<3))
      for policy in [Policy.chat { _ in }, .keeping()] {
        world.relays[0].reload { $0.services = policy.services }
        world.run(for: .seconds(5))
      }
      world.post(["3"])
      #expect(reader.story == texts(0..<4))
    }
  }

  @Test(arguments: ["empty", "old copy", "clone"])
  func aBoxWithAnotherDiskCatchesUpAndNothingNewIsTakenForSeen(disk: String) {
    network(chain(of: 2), [.keeping()]) { world in
      world.post(["0"], at: 1)
      let copy = world.relays[disk == "clone" ? 0 : 1].disk.contents
      world.post(["1", "2"], at: 1)
      world.relays[1].kill()
      world.links[0].cut()
      world.relays[1].disk.contents = disk == "empty" ? MemoryStorage.Contents() : copy
      world.relays[1].start()
      world.post(["3"], at: 1)
      world.post(["4"], at: 0)
      world.links[0].heal()
      world.run(for: .seconds(3))
      #expect(world.history(at: 0) == texts(0..<5) && world.history(at: 1) == texts(0..<5))
    }
  }

  @Test(arguments: ["is full", "has not answered"])
  func aDiskThatFailsStopsNoLiveTrafficAndTheSenderIsToldWhy(cause: String) {
    scenario(.keeping()) { world in
      let (sender, listener, relay) = (
        world.seat("sender"), world.seat("listener"), world.relays[0]
      )
      if cause == "is full" {
        relay.disk.writeFault = StoreFault("it is full")
      } else {
        relay.diskDelay = .seconds(20)
      }
      sender.send("lost")
      sender.flush()
      world.run(for: .seconds(7))
      #expect(listener.texts == ["lost"] && sender.story == ["1 not kept"])
      #expect(sender.flushes.map { $0?.reason } == [.notKept])
      #expect(sender.flushes.first??.message.contains(cause) == true)
      #expect(world.router?.status(listing: 0).store?.problem?.contains(cause) == true)

      (relay.disk.writeFault, relay.diskDelay) = (nil, .zero)
      world.run(for: .seconds(20))
      world.post(["kept"])
      #expect(
        world.history().last == "kept" && world.router?.status(listing: 0).store?.problem == nil)
    }
  }

  @Test func aDamagedStoreIsRefilledUnderItsReadersWithNoRepeat() {
    network(chain(of: 2), [.keeping()]) { world in
      let reader = world.seat("reader").history()
      world.post(texts(0..<3))
      world.relays[0].disk.isDamaged = true
      world.run(for: .seconds(3))
      world.post(["3"])
      #expect(reader.story == texts(0..<4) && world.history() == texts(0..<4))
      #expect(world.router?.status(listing: 0).store?.setAside == ["aside"])
    }
  }

  @Test func aSlowReaderCostsLittleMemoryAndTheLastFewCostFewRows() {
    scenario(.keeping(), flow: .small) { world in
      let writer = world.seat("writer")
      world.send(0..<1000, from: writer)
      world.finish(writer)
      let slow = world.seat("slow")
      slow.isReading = false
      let reader = slow.history()
      world.run(for: .seconds(1))
      let before = world.relays[0].disk.rowsRead
      #expect(before < 100 && world.router?.heldBytes ?? 0 < 5000)
      #expect(world.history(last: 5) == texts(995..<1000))
      #expect(world.relays[0].disk.rowsRead - before < 100)
      slow.isReading = true
      world.run(for: .seconds(5))
      #expect(reader.story == texts(0..<1000))
    }
  }

  @Test func aReaderSeesItsOwnSessionAndOnlyTheBridgedTopicsOfOthers() {
    var policy = Policy.keeping()
    policy.bridges = Policy.bridging(("chat/staff", "chat/class*", ["news"])).bridges
    scenario(policy) { world in
      let (teacher, pupil) = (
        world.seat("teacher", in: "chat/staff"), world.seat("pupil", in: "chat/class1")
      )
      teacher.send("news", topic: "news")
      teacher.send("secret", topic: "memo")
      teacher.send("mesh", topic: "news", to: .mesh)
      world.settle()
      pupil.send("answer")
      world.settle()
      #expect(world.history(in: "chat/class1") == ["news", "answer"])
      #expect(world.history(in: "chat/class2") == ["news"])
      #expect(world.history(in: "chat/staff") == ["news", "secret"] && world.history() == [])
    }
  }

  @Test func aReaderInAQuietSessionIsToldOfNoGapWhenOthersExpire() {
    scenario(.keeping { $0.lifetime = .seconds(3) }) { world in
      let seat = world.seat("reader", in: "chat/quiet")
      let reader = seat.history()
      world.post(texts(0..<5))
      world.run(for: .seconds(5))
      seat.send("own")
      world.settle()
      #expect(reader.story == ["own"])
    }
  }

  @Test func aMessageInPiecesIsKeptEvenInAShortageOfMemory() {
    var (policy, flow) = (Policy.keeping(), FlowLimits.small)
    (policy.limits.memory, flow.congestion) = (60_000, 1000)
    scenario(policy, flow: flow) { world in
      let senders = (0..<8).map { world.seat("sender \($0)", in: "chat/\($0)") }
      world.relays[0].diskDelay = .milliseconds(20)
      for text in texts(0..<5) { for sender in senders { sender.send(text, padding: 5000) } }
      world.run(for: .seconds(8))
      #expect(world.relays[0].disk.contents.entries.count == 40)
    }
  }

  @Test func aReloadStartsKeepingAndTheOtherBoxFillsIt() {
    network(chain(of: 2), [.keeping(), .chat { _ in }]) { world in
      world.post(["before"])
      let seat = world.seat("seat", at: [1])
      seat.send("v", key: "k")
      world.settle()
      #expect(seat.story == ["1 not kept"] && world.history(at: 1) == ["not_kept"])
      #expect(world.relays[1].disk.contents.logCount == 0)
      world.relays[1].reload { $0.services = Policy.keeping().services }
      world.run(for: .seconds(1))
      seat.send("after")
      world.run(for: .seconds(4))
      #expect(
        world.history(at: 0) == ["before", "after"] && world.history(at: 1) == ["before", "after"])
    }
  }
}
