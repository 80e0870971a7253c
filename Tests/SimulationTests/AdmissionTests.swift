import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct AdmissionTests {
  @Test func aCloseThatComesInPiecesRightBehindTheWelcomeIsReadAsOne() throws {
    try scenario { world in
      let seat = world.addPeer().join()
      seat.peer.endTurn()
      let wire = try #require(seat.peer.wire)
      world.carryUp(wire)
      world.endRelayTurn()
      world.carryDown(wire)
      world.carryUp(wire)
      wire.down.isStalled = true
      world.settle()
      world.relays[0].drain()
      world.endRelayTurn()
      wire.resume()
      world.carryDown(wire, atMost: 20)
      world.restartRelay()
      world.run(for: .seconds(2))
      #expect(seat.isSeated)
    }
  }

  let key = SimulationTests.key(1)
  let otherKey = SimulationTests.key(2)

  @Test func aWrongOrMissingKeyIsRefusedOnceWithItsReason() {
    scenario(.chat { $0.keys = [key] }) { world in
      let member = world.addPeer(key: key).join()
      let strangers = [otherKey, nil].map { world.addPeer(key: $0).join() }
      world.run(for: .seconds(60))
      #expect(strangers.map(\.core.ending?.reason) == [.badKey, .badKey])
      #expect(strangers.allSatisfy { $0.peer.dials == 1 && $0.events.isEmpty })
      #expect(member.isSeated && member.view.isEmpty)
    }
  }

  @Test func eitherKeyAdmitsWhileKeysAreRotated() {
    scenario(.chat { $0.keys = [key, otherKey] }) { world in
      let seats = [key, otherKey].map { world.addPeer(key: $0).join() }
      world.settle()
      #expect(seats.map(\.view.count) == [1, 1])
    }
  }

  @Test func aClientWithAKeyRefusesARelayThatHasNone() {
    scenario { world in
      let seat = world.addPeer(key: key).join()
      world.settle()
      #expect(seat.core.ending?.reason == .badKey)
      #expect(world.router?.members == [])
    }
  }

  @Test func aClientRefusesARelayThatOnlyClaimsToHaveTheKey() throws {
    var random = Seeded(1)
    let credentials = Credentials(
      service: try ServiceType("chat"), signer: ToySigner(using: &random),
      credential: Credential(key),
      cryptography: ToyCryptography())
    let pipe = Pipe(kernelBuffer: 0)
    var handshake = ClientHandshake(credentials, nonce: random.bytes(32), binding: [], over: pipe)
    let answers: [RelayFrame] = [
      .challenge(version: 1, nonce: random.bytes(32), needsKey: true),
      .welcome(keyProof: random.bytes(32), terms: Terms()),
    ]
    let outcome = answers.flatMap(\.encoded).withUnsafeBytes { handshake.receive($0, over: pipe) }
    guard case .refused(let failure, mayRetry: false) = outcome else {
      throw Failure(.invalid, "welcomed")
    }
    #expect(failure.reason == .badKey)
  }

  @Test func aServiceThatIsNotListedIsRefused() {
    scenario(.chat { _ in }) { world in
      #expect(world.seat("p", in: "other").core.ending?.reason == .unknownService)
    }
  }

  @Test func theVersionIsNegotiated() {
    scenario { world in
      let (newer, tolerant) = (RawPeer(in: world), RawPeer(in: world))
      #expect(newer.greet { $0.versions = 2...3 } == nil)
      #expect(
        newer.frames == [
          .close(
            Failure(.version, "the relay speaks protocol version 1, and the client 2 to 3"),
            mayRetry: false)
        ])
      #expect(tolerant.greet { $0.versions = 1...3 } != nil)
    }
  }

  @Test func nobodyCanClaimAnothersID() throws {
    try scenario { world in
      let (victim, raw) = (world.seat("victim"), RawPeer(in: world))
      let transcript = try #require(raw.greet { $0.publicKey = victim.peer.signer.publicKey })
      raw.send(.proof(signature: raw.signer.sign(transcript.message(for: .identity)), keyProof: []))
      #expect(raw.closing?.reason == .badIdentity)
    }
  }

  @Test func proofsMadeForAnotherListenerAreWorthless() throws {
    try scenario(.chat { $0.keys = [key] }) { world in
      let raw = RawPeer(in: world)
      let transcript = try #require(raw.greet(binding: [6, 6, 6]))
      raw.send(
        .proof(
          signature: raw.signer.sign(transcript.message(for: .identity)),
          keyProof: transcript.proof(of: key, for: .peerKey, using: ToyCryptography())))
      #expect(raw.closing?.reason == .badKey)
    }
  }

  @Test func theHandshakeCannotBeSkipped() throws {
    try scenario { world in
      let raw = RawPeer(in: world)
      _ = raw.greet()
      raw.send(.attach(run: 1, number: 1, name: try DisplayName("x"), info: .unknown))
      #expect(raw.closing?.reason == .protocolError)
    }
  }

  @Test func aHandshakeThatTricklesIsEndedOnTime() {
    scenario { world in
      let raw = RawPeer(in: world)
      for _ in 0..<10 {
        #expect(!raw.isClosed)
        raw.send(.ping)
        world.run(for: .seconds(1))
      }
      #expect(raw.closing?.reason == .timeout)
    }
  }

  @Test func atThePeerLimitNewcomersWaitAndThoseInAreUnharmed() {
    var policy = Policy()
    policy.limits.peers = 2
    scenario(policy) { world in
      let seats = (0..<3).map { world.seat("p\($0)") }
      #expect(seats.map(\.isSeated) == [true, true, false])
      seats[0].leave()
      world.settle()
      world.crash(seats[0].peer)
      world.run(for: .seconds(1))
      #expect(seats[1].names == ["p2"])
    }
  }

  static let batch = Batch([[UInt8](repeating: 0, count: 3 << 20)])
  static let stranger = Life(peer: NodeID(high: 1, low: 1), number: 1)
  static let track = PeerFrame.track(slot: 1, ref: 0, life: stranger, floor: 0, isFirst: true)
  static func send(_ number: Int) -> PeerFrame {
    .send(slot: 1, number: number, audience: .everyone, batch: batch)
  }
  static let violations: [String: [UInt8]] = [
    "does not follow": [send(1), send(3)].flatMap(\.encoded),
    "more than the window": [track, send(1), send(2), send(3)].flatMap(\.encoded),
    "floor is below": [send(5), track].flatMap(\.encoded),
    "tracked twice": [track, .track(slot: 1, ref: 1, life: stranger, floor: 0, isFirst: true)]
      .flatMap(\.encoded),
    "slot 1 is in use": PeerFrame.join(JoinRequest(slot: 1, life: 2, session: .lobby, mesh: nil))
      .encoded,
    "life is in use": PeerFrame.join(JoinRequest(slot: 2, life: 1, session: .lobby, mesh: nil))
      .encoded,
    "outside the limit": [0x7F, 0, 0, 0],
  ]

  @Test(arguments: violations.keys.sorted())
  func aViolationEndsOnlyTheOffendersConnection(cause: String) {
    scenario { world in
      let (a, b, raw) = (world.seat("a"), world.seat("b"), RawPeer.attached(to: world))
      raw.join()
      raw.send(bytes: Self.violations[cause] ?? [])
      #expect(raw.closing?.reason == .protocolError)
      #expect(raw.closing?.message.contains(cause) == true)
      a.send("unharmed")
      world.settle()
      #expect(b.story == ["unharmed"])
    }
  }
}
