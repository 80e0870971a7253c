import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// Both directions of a peer's UDP, carried when the test says.
final class UDPPath {
  final class End: Transport {
    var datagrams: [[UInt8]] = []
    var backlog: Int { 0 }

    func write(_ outbox: inout Outbox) {
      datagrams.append([])
      outbox.drain { datagrams[datagrams.count - 1] += $0 }
    }

    func close() {}
  }

  let (up, down) = (End(), End())
  let peer: SimPeer
  var owner: Connection?

  init(_ peer: SimPeer, in world: World) {
    self.peer = peer
    peer.core.attach(datagrams: up, token: world.random.bytes(32), now: world.now)
  }

  func carry(in world: World) {
    world.settle()
    for bytes in exchange(&up.datagrams, with: []) {
      owner = bytes.withUnsafeBytes {
        world.router?.receive(datagram: $0, over: down, on: owner, now: world.now)
      }
    }
    world.settle()
    for bytes in exchange(&down.datagrams, with: []) {
      bytes.withUnsafeBytes { peer.core.receive(datagram: $0, now: world.now) }
    }
    world.settle()
  }
}

@Suite struct DatagramTests {
  private func connected(_ story: (World, SimSeat, SimSeat, [UDPPath]) -> Void) {
    scenario { world in
      let (sender, reader) = (world.seat("sender"), world.seat("reader"))
      sender.send("first", reliable: false)
      let paths = [sender, reader].map { UDPPath($0.peer, in: world) }
      for _ in 0..<3 {
        for path in paths { path.carry(in: world) }
        world.run(for: .milliseconds(100))
      }
      world.settle()
      story(world, sender, reader, paths)
    }
  }

  @Test func smallUnreliableMessagesGoAsDatagramsAndLargeOnesOnTheConnection() {
    connected { world, sender, reader, paths in
      sender.send("small", reliable: false)
      sender.send("large", padding: 2000, reliable: false)
      for path in paths { path.carry(in: world) }
      #expect(reader.texts == ["first", "large", "small"])
      #expect(world.router?.status(listing: 0).totals.datagramDeliveries == 1)
    }
  }

  @Test func whenDatagramsStopArrivingBothEndsGoBackToTheConnection() {
    connected { world, sender, reader, _ in
      world.run(for: .seconds(3))
      sender.send("blocked", reliable: false)
      world.settle()
      #expect(reader.texts == ["first", "blocked"])
    }
  }

  @Test func aLateDatagramNeverReachesThePeerThatTookItsRecipientsRef() {
    connected { world, sender, reader, paths in
      sender.send("private", to: .peers([reader.id]), reliable: false)
      world.settle()
      reader.leave()
      world.settle()
      let newcomer = world.seat("newcomer")
      paths[0].carry(in: world)
      #expect(newcomer.texts == [])
      #expect(world.router?.drops[.shed] == 1)
    }
  }
}
