import EightwayClient
import EightwayRouter
import Foundation
import Testing

import class EightwayPlatform.Locked
import struct EightwayWire.ServiceType
import struct EightwayWire.SharedKey

/// The public API against a real relay, over TLS on loopback.
@Suite(.timeLimit(.minutes(3))) struct ClientTests {
  @Test(arguments: ["127.0.0.1", "::1"])
  func twoPeersLearnEachOthersInfoAndTalk(host: String) async throws {
    try await TestRelay.run(host: host) { relay in
      let mina = Peer(name: "민아", info: ["stage": "egg"])
      let (first, second) = try await (mina.join("Chat", options: relay.options), relay.join("Jun"))
      #expect(second.roster.map(\.info) == [["stage": "egg"]])
      #expect((second.service, second.name, second.mesh) == ("chat", "lobby", first.mesh))

      let jun = try await first.nextJoiner()
      try mina.setInfo(["stage": "chick"])
      try await first.send("hello", topic: "greeting", to: .peers([jun.id]))
      let message = try await second.nextMessage()
      #expect((message.text, message.topic) == ("hello", "greeting"))
      #expect(
        (message.sender.id, message.sender.name, message.sender.info) == (
          mina.id, "민아", ["stage": "chick"]
        ))
    }
  }

  @Test func messagesOfEverySizeArriveWholeAndOneByteMoreIsRefused() async throws {
    try await TestRelay.run { relay in
      let (reader, sender) = try await (relay.join("reader"), relay.join("sender"))
      let pattern = Data((0..<251).map { UInt8($0) })
      let largest = Data(repeatElement(pattern, count: 16_711).joined().prefix(4 << 20))
      for size in [0, 1, 255, 16_360, 16_384, 65_537, 4 << 20] {
        try await sender.send(largest.prefix(size))
        #expect(try await reader.nextMessage().data == largest.prefix(size))
      }
      #expect(await reason { try await sender.send(largest + [0]) } == .tooLarge)
    }
  }

  @Test func manyWindowsOfMessagesSurviveARestartOfTheRelay() async throws {
    try await TestRelay.run(policy: TestRelay.patient) { relay in
      let (reader, sender) = try await (relay.join("reader"), relay.join("sender"))
      async let sending: Void = {
        for number in 0..<3000 { try await sender.send(Data(count: 10_000), topic: "\(number)") }
        try await sender.flush()
      }()
      for number in 0..<3000 {
        if number == 1000 { try await relay.restart() }
        try #require(try await reader.nextMessage().topic == "\(number)")
      }
      try await sending
    }
  }

  @Test func theAppIsToldOfLosingAndRegainingTheRelay() async throws {
    try await TestRelay.run { relay in
      let session = try await relay.join("peer")
      try await relay.restart()
      let error = try await session.next {
        if case .disconnected(let error) = $0 { error } else { nil }
      }
      #expect(error.reason.rawValue == "shutdown")
      try await session.next { if case .reconnected = $0 { true } else { nil } }
    }
  }

  @Test func leavingDeliversWhatWasSentAndEndsTheEvents() async throws {
    try await TestRelay.run { relay in
      let (reader, leaver) = try await (relay.join("reader"), relay.join("leaver"))
      try await leaver.send("goodbye")
      await leaver.leave()
      for try await _ in leaver.events {}
      #expect(await reason { try await leaver.send("more") } == .left)
      #expect(try await reader.nextMessage().text == "goodbye")
      #expect(
        try await reader.nextDeparture() == .left
      )
    }
  }

  @Test func releasingASessionLeavesIt() async throws {
    try await TestRelay.run { relay in
      let watcher = try await relay.join("watcher")
      _ = try await relay.join("brief")
      #expect(
        try await watcher.nextDeparture()
          == .left)
    }
  }

  @Test func aPeerCanJoinAgainAndJoinSeveralSessions() async throws {
    try await TestRelay.run { relay in
      let peer = Peer(name: "busy")
      for _ in 0..<10 { try await peer.join("chat/a", options: relay.options).leave() }
      let (a, b) = try await (
        peer.join("chat/a", options: relay.options), peer.join("chat/b", options: relay.options)
      )
      await a.leave()
      let other = try await relay.join("other", "chat/b")
      try await other.send("still there?")
      #expect(try await b.nextMessage().text == "still there?")
    }
  }

  @Test func aSendThatWaitsCanBeCancelledAndIsThenNotSent() async throws {
    try await TestRelay.run(policy: TestRelay.patient) { relay in
      let (reader, sender) = try await (relay.join("reader"), relay.join("sender"))
      let flood = Task {
        withUnsafeCurrentTask { $0?.cancel() }
        var accepted = 0
        while accepted < 100, (try? await sender.send(Data(count: 1 << 20))) != nil {
          accepted += 1
        }
        return accepted
      }
      let accepted = await flood.value
      #expect(accepted < 20)
      async let last: Void = sender.send("last")
      for _ in 0..<accepted { #expect(try await reader.nextMessage().data.count == 1 << 20) }
      #expect(try await reader.nextMessage().text == "last")
      try await last
    }
  }

  @Test func cancellingAReaderLosesNoEvent() async throws {
    try await TestRelay.run { relay in
      let (reader, sender) = try await (relay.join("reader"), relay.join("sender"))
      let idle = Task { try await reader.nextMessage() }
      idle.cancel()
      #expect((try? await idle.value) == nil)
      try await sender.send("kept")
      #expect(try await reader.nextMessage().text == "kept")
    }
  }

  @Test func aTrustHandlerMayHoldTheLastReferenceToItsSession() async throws {
    final class Owner: Sendable {
      let session = Locked<Session?>(nil)
      let (released, continuation) = AsyncStream<Void>.makeStream()

      deinit {
        session.withLock { $0 = nil }
        continuation.finish()
      }
    }
    @Sendable func join(_ peer: Peer, _ options: JoinOptions) async throws -> AsyncStream<Void> {
      let owner = Owner()
      var options = options
      options.trust = { _ in owner.session.withLock { $0 != nil } }
      let session = try await peer.join("chat", options: options)
      owner.session.withLock { $0 = session }
      return owner.released
    }
    try await TestRelay.run { relay in
      let identity = Identity()
      let peer = Peer(name: "peer", identity: identity)
      let browser = try await peer.browse(in: "chat", options: relay.options)
      let released = try await join(peer, relay.options)

      let twin = try await Peer(name: "twin", identity: identity).join(
        "chat", options: relay.options)
      for await _ in released {}
      #expect(browser.nearby.isEmpty && twin.roster.isEmpty)
    }
  }

  @Test func theEventsThrowWhenTheSeatIsLost() async throws {
    try await TestRelay.run { relay in
      let identity = Identity()
      let old = try await Peer(name: "old", identity: identity).join("chat", options: relay.options)
      let new = try await Peer(name: "new", identity: identity).join("chat", options: relay.options)
      #expect(await reason { try await old.nextMessage() } == .replaced)
      await new.leave()
    }
  }

  @Test func keysAndPinsDecideWhoTalksToWhom() async throws {
    var random = SystemRandomNumberGenerator()
    var (policy, service) = (Policy(), ServicePolicy())
    service.keys = [SharedKey(using: &random)]
    policy.services = [try ServiceType("chat"): service]
    let wrong = try ServiceKey(text: SharedKey(using: &random).revealed)
    try await TestRelay.run(policy: policy) { relay in
      let peer = Peer(name: "peer")
      var options = relay.options
      options.key = wrong
      #expect(await reason { try await peer.join("chat", options: options) } == .badKey)
      options.key = try ServiceKey(text: service.keys[0].revealed)
      #expect(await reason { try await peer.join("other", options: options) } == .unknownService)
      options.relayIDs = [peer.id.description]
      #expect(await reason { try await peer.join("chat", options: options) } == .wrongRelay)
      options.relayIDs.append(relay.id)
      #expect(try await peer.join("chat", options: options).name == "lobby")
    }
  }

  @Test func aDeadAddressIsPassedOverForTheNext() async throws {
    try await TestRelay.run { relay in
      var options = relay.options
      options.relays = ["127.0.0.1:1", options.relays[0].replacing("127.0.0.1", with: "localhost")]
      let session = try await Peer(name: "peer").join("chat", options: options)
      #expect(session.name == "lobby")
    }
  }

  @Test func aJoinWithNoRelayTimesOutOrCanBeCancelled() async throws {
    let peer = Peer(name: "peer")
    let brief = JoinOptions(
      relays: ["127.0.0.1:1"], publishesInfo: false, timeout: .milliseconds(100))
    #expect(await reason { try await peer.join("chat", options: brief) } == .unreachable)

    let patient = JoinOptions(
      relays: ["127.0.0.1:1"], publishesInfo: false, timeout: .seconds(1000))
    let joining = Task { try await peer.join("chat", options: patient) }
    joining.cancel()
    await #expect(throws: CancellationError.self) { try await joining.value }
  }

  @Test func badArgumentsAreRefusedBeforeAnythingIsDialled() async {
    let options = JoinOptions(relays: ["127.0.0.1:1"], publishesInfo: false)
    #expect(await reason { try await Peer(name: "").join("chat", options: options) } == .invalid)
    #expect(
      await reason { try await Peer(name: "a").join("chat app", options: options) } == .invalid)
    #expect(
      await reason { try await Peer(name: "a", info: ["_id": "x"]).join("chat", options: options) }
        == .invalid)
  }
}
