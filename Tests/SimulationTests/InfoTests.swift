import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct InfoTests {
  enum Step: CaseIterable {
    case advert, connect, update, message
  }

  /// A message needs a connection, so those are the twelve orders that there are.
  static let orders: [[Step]] = Step.allCases
    .reduce([[]]) { orders, step in
      orders.flatMap { order in
        (0...order.count).map { order[..<$0] + [step] + order[$0...] }.map(Array.init)
      }
    }
    .filter { $0.firstIndex(of: .connect)! < $0.firstIndex(of: .message)! }

  @Test(arguments: orders)
  func everyOrderEndsInTheSameRosterAndKnownInfoPrecedesTheMessage(order: [Step]) {
    scenario { world in
      let watcher = world.seat("watcher")
      let peer = world.addPeer("nest")
      peer.mayDial = false
      let seat = peer.join()
      var known: [String: String] = [:]
      var knownAtMessage: [String: String]?
      for step in order {
        switch step {
        case .advert:
          world.advertise(advert(for: peer.id, version: 1, ["stage": "egg"]).txt)
          if known.isEmpty { known = ["stage": "egg"] }
        case .connect: peer.comeBack()
        case .update:
          known = ["stage": "chick"]
          peer.setInfo(known)
        case .message:
          seat.send("hi")
          knownAtMessage = known
        }
        world.settle()
      }
      #expect(watcher.info(of: seat) == ["stage": "chick"])
      let senders = watcher.events.compactMap {
        if case .message(let snapshot, _, _, _) = $0 { snapshot.record } else { nil }
      }
      #expect(senders.map(\.name.text) == ["nest"])
      #expect(senders.first?.info.info.pairs == knownAtMessage)
    }
  }

  @Test(arguments: [true, false])
  func aDelayedOlderAdvertNeverReplacesANewerOne(isConnected: Bool) {
    scenario { world in
      let (watcher, peer) = (world.seat("watcher"), world.addPeer())
      peer.mayDial = isConnected
      let seat = peer.join()
      world.settle()
      world.advertise(advert(for: peer.id, version: 2, ["v": "2"]).txt)
      world.advertise(advert(for: peer.id, version: 1, ["v": "1"]).txt)
      peer.comeBack()
      world.settle()
      #expect(watcher.info(of: seat) == ["v": "2"])
    }
  }

  @Test func aDelayedOlderStatementNeverReplacesANewerOne() throws {
    try scenario { world in
      let (watcher, raw) = (world.seat("watcher"), RawPeer.attached(to: world))
      raw.join()
      for version in [2, 1] {
        raw.send(
          .info(
            VersionedInfo(
              source: .stated, version: version, info: try PeerInfo(["v": "\(version)"]))))
      }
      #expect(watcher.view.values.map(\.record.info.info.pairs) == [["v": "2"]])
      #expect(world.seat("late").view.values.contains { $0.record.info.info.pairs == ["v": "2"] })
    }
  }

  @Test func statingEmptyInfoOverridesAnAdvertButAnEmptyAdvertSaysNothing() {
    scenario { world in
      let (watcher, seat) = (world.seat("watcher"), world.seat("peer"))
      world.advertise(advert(for: seat.id, ["stage": "egg"]).txt)
      world.advertise(advert(for: seat.id, [:]).txt)
      world.settle()
      #expect(watcher.info(of: seat) == ["stage": "egg"])
      seat.peer.setInfo([:])
      world.settle()
      #expect(watcher.info(of: seat) == [:])
    }
  }

  @Test func advertisedInfoOutlivesARestartOfTheRelay() {
    scenario { world in
      let (watcher, seat) = (world.seat("watcher"), world.seat("peer"))
      world.advertise(advert(for: seat.id, ["stage": "egg"]).txt)
      world.settle()
      world.restartRelay()
      world.run(for: .seconds(1))
      #expect(watcher.view[seat.life]?.record.isAway == false)
      #expect(watcher.info(of: seat) == ["stage": "egg"])
    }
  }

  @Test func infoExactlyAtTheLimitArrivesByteForByte() {
    scenario { world in
      let value = String(repeating: "한", count: 84)
      var info = ["k1": value, "k2": value, "k3": value, "k4": value, "x": "ab"]
      let (watcher, seat) = (world.seat("watcher"), world.seat("peer"))
      seat.peer.setInfo(info)
      world.settle()
      #expect(
        watcher.info(of: seat)?.mapValues { Array($0.utf8) } == info.mapValues { Array($0.utf8) })

      info["x"] = "abc"
      let error = #expect(throws: Failure.self) { try PeerInfo(info) }
      #expect(error?.message.hasSuffix("is 1025 bytes, over the limit of 1024 bytes") == true)
    }
  }

  @Test func aFloodOfAdvertsIsBoundedAndExpiresAndARealPeerStillHasItsInfo() {
    scenario { world in
      let watcher = world.seat("watcher")
      for number in 0..<50_000 as Range<UInt64> {
        world.advertise(advert(for: NodeID(high: 1, low: number), ["a": "b"]).txt)
      }
      #expect(world.router?.pendingCount == 4096)
      #expect(world.router?.drops[.advertEvicted] == 50_000 - 4096)

      let real = world.addPeer()
      world.advertise(advert(for: real.id, ["stage": "egg"]).txt)
      let seat = real.join()
      world.run(for: .seconds(301))
      #expect(watcher.info(of: seat) == ["stage": "egg"])
      #expect(world.router?.pendingCount == 0)
      #expect(world.router?.drops[.advertExpired] == 4096)
    }
  }

  @Test func advertsOfAKeyedServiceCountOnlyWithTheKeysTag() {
    var random = Seeded(1)
    let (key, other) = (SharedKey(using: &random), SharedKey(using: &random))
    scenario(.chat { $0.keys = [key] }) { world in
      let (watcher, seat) = (world.addPeer(key: key).join(), world.addPeer(key: key).join())
      let honest = advert(for: seat.id, ["stage": "egg"])
      let tagged = honest.tagged(with: key, using: ToyCryptography()).txt
      for txt in [
        honest.txt, honest.tagged(with: other, using: ToyCryptography()).txt,
        tagged + [Array("x=y".utf8)],
      ] {
        world.advertise(txt)
      }
      world.settle()
      #expect(watcher.info(of: seat) == [:])
      #expect(world.router?.drops[.advertUntagged] == 3)

      world.advertise(tagged)
      world.settle()
      #expect(watcher.info(of: seat) == ["stage": "egg"])
    }
  }
}
