import EightwayClient
import Foundation
import Testing

@Suite(.timeLimit(.minutes(3))) struct NearbyTests {
  @Test func aPeerIsFoundInvitedAndConnected() async throws {
    try await TestRelay.run { relay in
      let (mina, jun) = (Peer(name: "Mina"), Peer(name: "Jun", info: ["stage": "egg"]))
      let (ours, theirs) = try await (
        mina.startSession(in: "chat", options: relay.options),
        jun.startSession(in: "chat", options: relay.options)
      )
      let (browser, advertiser) = try await (
        mina.browse(in: "chat", options: relay.options),
        jun.advertise(in: "chat", options: relay.options)
      )
      guard case .found(let found) = try await browser.events.makeAsyncIterator().next() else {
        throw CancellationError()
      }
      #expect(found.info == ["stage": "egg"])

      let refused = Task { try await browser.invite(jun.id, to: ours) }
      try await advertiser.invitations.makeAsyncIterator().next()?.decline()
      #expect(await reason { try await refused.value } == .declined)

      async let invited: Void = browser.invite(jun.id, to: ours, context: Data("hi".utf8))
      let invitation = try #require(await advertiser.invitations.makeAsyncIterator().next())
      #expect(invitation.context == Data("hi".utf8) && invitation.sender.name == "Mina")
      await advertiser.stop()
      try await invitation.accept(into: theirs)
      try await invited
      try await ours.send("in private")
      #expect(try await theirs.nextMessage().text == "in private")
    }
  }

  @Test func foundAndLostAlternateThroughAHundredReturns() async throws {
    try await TestRelay.run { relay in
      let (browser, peer) = (
        try await Peer(name: "a").browse(in: "chat", options: relay.options), Peer(name: "b")
      )
      for _ in 0..<100 { try await peer.advertise(in: "chat", options: relay.options).stop() }
      let last = try await peer.advertise(in: "chat", options: relay.options)
      for turn in 0...200 {
        let isFound =
          if case .found = try await browser.events.makeAsyncIterator().next() { true } else {
            false
          }
        try #require(isFound == turn.isMultiple(of: 2))
      }
      await last.stop()
    }
  }

  @Test func aThousandStreamsEachEndProperly() async throws {
    try await TestRelay.run { relay in
      let (reader, writer) = try await (relay.join("reader"), relay.join("writer"))
      let id = writer.roster[0].id
      async let writing: Void = withThrowingDiscardingTaskGroup { group in
        for number in 0..<1000 {
          group.addTask {
            let stream = try writer.openStream(named: "\(number)", to: id)
            try await stream.write(Data(count: number * 100))
            try stream.close()
          }
        }
      }
      for _ in 0..<1000 {
        let stream = try await reader.next {
          if case .stream(let stream) = $0 { stream } else { nil }
        }
        try #require(try await stream.reduce(0) { $0 + $1.count } == Int(stream.name)! * 100)
      }
      try await writing
    }
  }

  @Test func aStreamThatEitherEndDropsFailsAtTheOther() async throws {
    try await TestRelay.run { relay in
      let (reader, writer) = try await (relay.join("reader"), relay.join("writer"))
      _ = try writer.openStream(named: "dropped", to: writer.roster[0].id)
      let incoming = try await reader.next {
        if case .stream(let stream) = $0 { stream } else { nil }
      }
      #expect(await reason { try await incoming.reduce(0) { $0 + $1.count } } == .cancelled)

      let outgoing = try writer.openStream(named: "ignored", to: writer.roster[0].id)
      try await reader.next { if case .stream = $0 { true } else { nil } }
      #expect(await reason { try await outgoing.write(Data(count: 1 << 20)) } == .cancelled)

      let unwanted = try writer.openStream(named: "unwanted", to: writer.roster[0].id)
      try await reader.next { if case .stream(let stream) = $0 { stream } else { nil } }.decline()
      #expect(await reason { try await unwanted.write(Data(count: 1 << 20)) } == .declined)
    }
  }

  @Test(arguments: ["whole", "sender cancels", "receiver cancels"])
  func aFileArrivesWholeThroughARestartOrLeavesNothing(story: String) async throws {
    let folder = NSTemporaryDirectory() + "eightway-\(UUID())"
    try FileManager.default.createDirectory(
      atPath: folder + "/in", withIntermediateDirectories: true)
    defer { try? FileManager.default.removeItem(atPath: folder) }
    let block = Data((0..<100_003).map { UInt8($0 % 251) })
    let content = (0..<200).reduce(into: Data()) { data, _ in data += block }
    try content.write(to: URL(filePath: folder + "/out"))
    func cancel(if condition: Bool) { if condition { withUnsafeCurrentTask { $0?.cancel() } } }

    try await TestRelay.run { relay in
      let (receiver, sender) = try await (relay.join("receiver"), relay.join("sender"))
      let sending = Task {
        var seen: [Int] = []
        try await sender.sendFile(
          at: folder + "/out", named: "../../x.bin", to: sender.roster[0].id
        ) {
          seen.append($0.completed)
          cancel(if: story == "sender cancels" && $0.completed > 0)
        }
        return seen
      }
      let file = try await receiver.next { if case .file(let file) = $0 { file } else { nil } }
      let saving = Task {
        try await file.save(in: folder + "/in") {
          cancel(if: story == "receiver cancels" && $0.completed > 0)
        }
      }
      try await relay.restart()
      guard story == "whole" else {
        let outcomes = await [(try? sending.value) == nil, (try? saving.value) == nil]
        #expect(
          try outcomes.allSatisfy { $0 }
            && FileManager.default.contentsOfDirectory(atPath: folder + "/in").isEmpty)
        return
      }
      let (seen, path) = try await (sending.value, saving.value)
      #expect(seen == seen.sorted() && seen.last == content.count)
      #expect(path == folder + "/in/x.bin" && FileManager.default.contents(atPath: path) == content)
    }
  }
}
