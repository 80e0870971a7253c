import EightwayTestKit
import EightwayWire
import Testing

@testable import EightwayRouter

/// Whoever causes a shortage of memory or of seats is the one who pays.
@Suite struct ShortageTests {
  func policy(memory: Int) -> Policy {
    var policy = Policy()
    policy.limits.memory = memory
    return policy
  }

  /// Sends `count` batches of a kilobyte to a peer that is not there, whatever it is allowed.
  func owe(_ count: Int, from raw: RawPeer, in session: String) {
    raw.join(session)
    let absent = Life(peer: NodeID(high: 9, low: 9), number: 9)
    raw.send(.track(slot: 1, ref: 0, life: absent, floor: 0, isFirst: true))
    for number in 1...count {
      let batch = Batch([[UInt8](repeating: 0, count: 1000)])
      raw.send(.send(slot: 1, number: number, audience: .everyone, batch: batch))
    }
  }

  @Test func manySmallDebtsCannotPassTheLimitAndAnotherServiceKeepsItsWindow() {
    scenario(policy(memory: 100_000), flow: .small) { world in
      let (sender, reader) = (world.seat("a", in: "calm"), world.seat("b", in: "calm"))
      var debtors: [RawPeer] = []
      for number in 0..<100 {
        debtors.append(RawPeer.attached(to: world))
        owe(1, from: debtors[number], in: "s\(number)")
        #expect(world.router?.heldBytes ?? .max <= 100_000)
      }
      #expect(debtors.contains { $0.closing?.message.contains("limits.memory") == true })

      reader.peer.wire?.stall()
      for number in 0..<10 { sender.send("\(number)", padding: 1000) }
      world.settle()
      #expect(sender.waitingSends == 0)
      reader.peer.wire?.resume()
      world.settle()
      #expect(reader.story == texts(0..<10) && sender.peer.dials == 1)
    }
  }

  @Test func theLargestHolderOfTheServiceThatHoldsMostGoesFirst() {
    scenario(policy(memory: 30_000), flow: .small) { world in
      let peers = (0..<4).map { _ in RawPeer.attached(to: world) }
      for (number, count) in [3, 10, 7, 8].enumerated() {
        owe(count, from: peers[number], in: "s\(number)")
      }
      #expect(peers.map(\.isClosed) == [false, true, false, false])
    }
  }

  @Test func aLargeMessageOfAnotherServiceDoesNotWaitBehindUnfinishedFrames() {
    scenario(policy(memory: 32 << 20)) { world in
      let (sender, reader) = (world.seat("a", in: "calm"), world.seat("b", in: "calm"))
      for _ in 0..<100 { RawPeer.attached(to: world).send(bytes: [0, 4, 0, 0, 0x22]) }
      sender.send("large", padding: 3 << 20)
      world.carrySomeUp(from: sender.peer, count: 1000)
      world.settle()
      #expect(reader.texts == ["large"])
    }
  }

  @Test func aShortageSlowsOnlyThatServiceAtALinkedRelayToo() {
    network(chain(of: 2), [policy(memory: 40_000), Policy()], flow: .small) { world in
      let pairs = ["chat", "calm"].map {
        (sender: world.seat("a", in: $0, at: [1]), reader: world.seat("b", in: $0, at: [0]))
      }
      for number in 0..<3 { owe(7, from: RawPeer.attached(to: world), in: "s\(number)") }
      for (sender, reader) in pairs {
        sender.send("first")
        world.settle()
        reader.peer.goAway()
        for number in 0..<8 {
          sender.send("\(number)", padding: 1000)
          world.settle()
        }
      }
      let sent = pairs.map { $0.sender.peer.wire?.up.bytesMoved ?? 0 }
      #expect(sent[0] < 4000 && sent[1] > 8000)
      for (_, reader) in pairs { reader.peer.comeBack() }
      world.run(for: .seconds(2))
      #expect(pairs.allSatisfy { $0.reader.story == ["first"] + texts(0..<8) })
    }
  }

  @Test func membersCountAgainstTheMemoryAndLeaveRoomForAnotherService() {
    scenario(policy(memory: 1 << 20)) { world in
      world.seat("first", in: "calm")
      let seats = (0..<300).map { world.seat("p", in: "chat/s\($0)") }
      #expect((200..<256).contains(seats.count(where: \.isSeated)))
      #expect(world.seat("second", in: "calm").names == ["first"])
    }
  }

  @Test func trackingLivesThatDoNotExistKeepsNoOtherServiceOut() {
    scenario(policy(memory: 1 << 20)) { world in
      let raw = RawPeer.attached(to: world)
      raw.join()
      let tracks = (0..<4000).map {
        let life = Life(peer: NodeID(high: 9, low: 9), number: UInt64($0))
        return PeerFrame.track(slot: 1, ref: $0, life: life, floor: 0, isFirst: true)
      }
      raw.send(bytes: tracks.flatMap(\.encoded))
      #expect(raw.isClosed && world.seat("newcomer", in: "calm").isSeated)
    }
  }

  @Test func aServiceThatIsShortOfMemoryEndsNobodyWhoIsAwayInAnother() {
    scenario(policy(memory: 1 << 20)) { world in
      let (absent, present) = (world.seat("absent", in: "calm"), world.seat("b", in: "calm"))
      absent.peer.goAway()
      world.run(for: .seconds(5))
      let seats = (0..<300).map { world.seat("p", in: "chat/s\($0)") }
      #expect(seats.last?.isSeated == false && present.names == ["absent"])
    }
  }

  @Test func aPeerThatWaitsLongForMemoryIsStuckAndSoHoldsUpNobody() {
    scenario(policy(memory: 16 << 20)) { world in
      let (trickler, waiter) = (RawPeer.attached(to: world), RawPeer.attached(to: world))
      let sender = world.seat("sender")
      waiter.join()
      for raw in [trickler, waiter] { raw.send(bytes: [0, 0x40, 0, 0, 0x22]) }
      sender.send("owed")
      for second in 1...15 {
        trickler.send(bytes: [UInt8](repeating: 0, count: 5000))
        world.run(for: .seconds(1))
        if second % 5 == 0 {
          #expect(world.router?.status(listing: 0).counts.stuck == (second == 15 ? 1 : 0))
        }
      }
    }
  }

  @Test func aPairOfASenderAndARecipientTakesNoMoreThanIsCountedForIt() {
    let atTheRecipient = MemoryLayout<Origin>.stride + MemoryLayout<UInt16>.stride
    #expect((MemoryLayout<Track?>.stride + atTheRecipient) * 17 / 16 <= Origin.trackCost)
  }

  @Test func advertisersThatVanishedMakeWayForANewcomer() {
    scenario(.chat { $0.terms.grace = .seconds(3600) }) { world in
      for _ in 0..<Limits.peersPerSession + 6 {
        let ghost = RawPeer.attached(to: world)
        ghost.join { $0.session = .advertising }
        ghost.wire.cut()
      }
      let newcomer = world.addPeer().join(.advertising)
      world.settle()
      #expect(newcomer.isSeated)
    }
  }

  @Test func inAFullRelayTheLongestAbsentMakesWayOnceItsPatienceIsOver() {
    var policy = Policy.chat { ($0.terms.grace, $0.patience) = (.seconds(3600), .seconds(5)) }
    policy.limits.peers = 3
    scenario(policy) { world in
      let seats = ["longest", "later", "present"].map { world.seat($0) }
      for seat in seats.prefix(2) {
        seat.peer.goAway()
        world.run(for: .seconds(1))
      }
      #expect(world.seat("early").core.ending?.reason == .busy)
      world.run(for: .seconds(5))
      #expect(world.seat("newcomer").names == ["later", "present"])
      #expect(seats[2].story == ["longest timeout"])
    }
  }
}
