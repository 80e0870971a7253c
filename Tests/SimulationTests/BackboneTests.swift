import EightwayBackbone
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct BackboneTests {
  /// In a ring where each relay shares services with five on either side: what the first knows, and is sent.
  func costs(inFleetOf size: Int) -> (relays: Int, members: Int, announcements: Int, bytes: Int) {
    let services = (0..<size).map { relay in
      Set((0...5).map { try! ServiceType("s\((relay + $0) % size)") })
    }
    var fleets = (0..<size).map {
      Fleet(address: UInt64($0), services: services[$0], keys: [key(9)], using: ToyCryptography())
    }
    var subscribers: [String: [Int]] = [:]
    for (relay, fleet) in fleets.enumerated() {
      for subject in fleet.subjects { subscribers[subject, default: []].append(relay) }
    }
    var announcements = 0
    for listeners in subscribers.values {
      for sender in listeners {
        for listener in listeners { _ = fleets[listener].heard(of: UInt64(sender), now: .zero) }
      }
      if listeners.contains(0) { announcements += listeners.count }
    }

    let policies = services.map { services in
      var policy = Policy().linked
      policy.services = Dictionary(uniqueKeysWithValues: services.map { ($0, ServicePolicy()) })
      return policy
    }
    let world = World(policy: policies[0])
    policies.dropFirst().forEach(world.addRelay)
    for relay in 0..<size {
      for partner in fleets[relay].partners { world.link(relay, to: Int(partner), isLeaf: true) }
      world.addPeer(service: "s\(relay)", at: [relay]).join("s\(relay)")
    }
    world.settle()
    let bytes = world.links.filter { $0.from === world.relays[0] }.map(\.bytesMoved).reduce(0, +)
    return (
      world.router?.reachableRelays.count ?? 0, world.router?.members.count ?? 0, announcements,
      bytes
    )
  }

  @Test func aRelaysStateAndTrafficFollowItsTenPartnersAndNotTheFleet() {
    let (small, large) = (costs(inFleetOf: 20), costs(inFleetOf: 1000))
    print("fleets of 20 and 1,000:", small, large)
    #expect((large.relays, large.members, large.announcements) == (10, 6, 36))
    #expect((small.relays, small.members, small.announcements) == (10, 6, 36))
    // Only the names grow, by a digit or two.
    #expect(large.bytes < small.bytes * 11 / 10)
  }

  @Test func aDirectLinkIsPreferredAndTheBackboneTakesOverWithNothingLostOrRepeated() {
    network(chain(of: 2)) { world in
      world.link(0, to: 1, isLeaf: true)
      let (sender, reader) = (world.seat("sender"), world.seat("reader", at: [1]))
      let before = world.links[1].bytesMoved
      world.send(0..<20, from: sender)
      #expect(world.links[1].bytesMoved == before)
      sender.send("20")
      world.links[0].cut()
      world.send(21..<40, from: sender)
      world.run(for: .seconds(1))
      #expect(
        reader.story == texts(0..<40)
          && !reader.events.contains { if case .changed = $0 { true } else { false } })
    }
  }

  @Test(arguments: [false, true])
  func aTunnelsAnswerRidesOnItsReplyUnlessTheOtherEndIsOld(isOld: Bool) {
    let tunnel = Tunnel(to: 1, isDialling: false, messageBytes: 1024)
    var segment = Packet(.segment, isData: true, number: 1)
    (segment.payload, segment.toEpoch) = ([1, 2, 3], isOld ? 0 : 1)
    tunnel.receive(Envelope(LinkFrame.packet(segment).encoded)!, at: .zero)
    var sent: [[Packet.Kind]] = []
    func flush(at time: Int64) {
      tunnel.flush(at: Instant(milliseconds: time)) {
        sent.append([$1.kind, $2?.kind].compactMap { $0 })
      }
    }
    flush(at: 0)
    [UInt8(4)].withUnsafeBytes(tunnel.write)
    flush(at: 100)
    #expect(sent == (isOld ? [[.ack], [.segment]] : [[.segment, .ack]]))
  }

  @Test(arguments: [100, 20_000])
  func aTunnelWakesItsWriterOnlyIfThatMayHaveHadToWait(count: Int) {
    let ends = [true, false].map { Tunnel(to: 1, isDialling: $0, messageBytes: 1024) }
    var backlogs: [Int] = []
    ends[0].handler = { if case .drained = $0 { backlogs.append(ends[0].backlog) } }
    [UInt8](repeating: 1, count: count).withUnsafeBytes(ends[0].write)
    let hadToWait = ends[0].backlog > 0
    for turn in 0..<2000 where !ends[0].isIdle {
      let now = Instant(milliseconds: Int64(turn) * 100)
      ends[turn % 2].flush(at: now) {
        ends[1 - turn % 2].receive(Envelope($0, from: 1, $1, rider: $2), at: now)
      }
    }
    #expect(ends[0].isIdle && hadToWait == (count > 100))
    #expect(backlogs.last == (hadToWait ? 0 : nil))
  }

  @Test(arguments: [100, 3000])
  func afterAnOutageATunnelSendsALittleAgainAtOnceAndAsksAboutMore(count: Int) {
    let tunnel = Tunnel(to: 1, isDialling: false, messageBytes: 1024)
    [UInt8](repeating: 1, count: count).withUnsafeBytes(tunnel.write)
    tunnel.flush(at: .zero) { _, _, _ in }
    tunnel.recover()
    var sent: [Packet.Kind] = []
    tunnel.flush(at: .zero) { _, packet, _ in sent.append(packet.kind) }
    #expect(sent == [count == 100 ? .segment : .probe])
  }

  @Test(arguments: 1...20 as ClosedRange<UInt64>)
  func aTunnelCarriesEveryByteThroughABrokerThatLosesMessages(seed: UInt64) {
    var random = Seeded(seed)
    let ends = [true, false].map { Tunnel(to: 1, isDialling: $0, messageBytes: 1024) }
    let (sent, loss) = (random.bytes(20_000), random.int(0...20))
    var received: [UInt8] = []
    ends[1].handler = { if case .received(let bytes) = $0 { received += bytes } }
    sent.withUnsafeBytes(ends[0].write)
    for turn in 0..<2000 where !ends[0].isIdle {
      let now = Instant(milliseconds: Int64(turn) * 100)
      if random.chance(10) { ends[turn % 2].recover() }
      ends[turn % 2].flush(at: now) { purpose, packet, rider in
        let message = Envelope(purpose, from: 1, packet, rider: rider).bytes
        #expect(message.count <= 1024)
        if !random.chance(loss) { ends[1 - turn % 2].receive(Envelope(message)!, at: now) }
      }
    }
    #expect(received == sent)
  }
}
