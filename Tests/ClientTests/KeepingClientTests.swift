import EightwayClient
import EightwayRouter
import Foundation
import Testing

import struct EightwayWire.ServiceType
import struct EightwayWire.Topic

/// History, state and shared files in the public API, against a real relay and SQLite.
@Suite(.timeLimit(.minutes(3))) struct KeepingClientTests {
  static var keeping: Policy {
    var policy = TestRelay.patient
    policy.services?[try! ServiceType("chat")]?.keep = KeepPolicy()
    return policy
  }

  func texts(in history: History) async throws -> [String] {
    var texts: [String] = []
    for try await item in history {
      guard case .message(let message) = item else { break }
      texts.append(message.text ?? "")
    }
    return texts
  }

  @Test func aHistoryIsReadByTopicOrFromTheEndAndGoesOnFromItsCursor() async throws {
    try await TestRelay.run(policy: Self.keeping) { relay in
      let writer = try await relay.join("writer")
      for text in ["a1", "b1", "a2", "a3"] {
        try await writer.send(text, topic: String(text.prefix(1)))
      }
      try await writer.flush()
      try await relay.restart()

      let reader = try await relay.join("reader")
      #expect(try await texts(in: reader.history(topics: ["b"])) == ["b1"])
      #expect(try await texts(in: reader.history(topics: ["a"], last: 2)) == ["a2", "a3"])
      let history = try reader.history()
      for try await case .message(let message) in history {
        #expect((message.text, message.sender.name, message.topic) == ("a1", "writer", "a"))
        break
      }
      #expect(try await texts(in: reader.history(after: history.cursor)) == ["b1", "a2", "a3"])
      #expect(await reason { try reader.history(after: "ewc1-0") } == .invalid)
      #expect(await reason { try reader.history(topics: ["a"], after: history.cursor) } == .invalid)
      #expect(await reason { try reader.history(last: -1) } == .invalid)
    }
  }

  @Test func aMapHasWhatWasSetBeforeItAndFollowsChangesThroughARestart() async throws {
    try await TestRelay.run(policy: Self.keeping) { relay in
      let teacher = try await relay.join("teacher")
      let board = try await teacher.state(topic: "board")
      for (key, text) in [("question", "1"), ("hint", "none"), ("question", "2")] {
        try await board.set(key, to: Data(text.utf8))
      }
      try await teacher.send(Data(), topic: "other", key: "question")
      try await teacher.flush()

      let copy = try await relay.join("late").state(topic: "board")
      #expect(copy.values == ["question": Data("2".utf8), "hint": Data("none".utf8)])
      let changes = copy.changes.makeAsyncIterator()
      #expect(try await [changes.next()?.key, changes.next()?.key] == ["hint", "question"])
      try await relay.restart()
      try await board.remove("hint")
      let removal = try #require(try await changes.next())
      #expect((removal.key, removal.data, removal.sender?.name) == ("hint", nil, "teacher"))
      #expect(copy["hint"] == nil && copy["question"] != nil)
    }
  }

  @Test func keysThatDifferOnlyInTheirBytesStayApartAndAMistypedTopicIsRefused() async throws {
    var policy = Self.keeping
    policy.services?[try ServiceType("chat")]?.keep?.topics = .topics([try Topic("board")])
    try await TestRelay.run(policy: policy) { relay in
      let (teacher, keys) = (try await relay.join("teacher"), ["Jos\u{e9}", "Jose\u{301}"])
      for key in keys { try await teacher.send(Data(key.utf8), topic: "board", key: key) }
      try await teacher.flush()
      let board = try await teacher.state(topic: "board")
      #expect(keys.map { board[$0] } == keys.map { Data($0.utf8) } && board.values.count == 1)
      #expect(await reason { try await teacher.state(topic: "bord") } == .notKept)
    }
  }

  @Test func aSharedFileIsSavedAfterItsSourceIsGoneAndItsSenderLearnsWhoHasIt() async throws {
    try await TestRelay.run(policy: Self.keeping) { relay in
      let (teacher, source) = (try await relay.join("teacher"), relay.folder + "/handout.pdf")
      let content = Data((0..<1_500_000).map { UInt8($0 % 251) })
      try FileManager.default.createDirectory(
        atPath: relay.folder, withIntermediateDirectories: true)
      try content.write(to: URL(filePath: source))
      let id = try await teacher.share(fileAt: source)
      try FileManager.default.removeItem(atPath: source)

      let pupil = try await relay.join("pupil")
      for try await case .file(let file) in try pupil.history() {
        #expect((file.id, file.name, file.size) == (id, "handout.pdf", content.count))
        #expect(
          try await Data(contentsOf: URL(filePath: file.save(in: relay.folder + "/new"))) == content
        )
        break
      }
      let receipt = try await teacher.receipts().makeAsyncIterator().next()
      #expect(receipt?.fileID == id && receipt?.reader.name == "pupil")
    }
  }

  @Test func aRelayThatKeepsNothingSaysSoToEveryCall() async throws {
    try await TestRelay.run { relay in
      let session = try await relay.join("peer")
      #expect(await reason { try await texts(in: session.history()) } == .notKept)
      #expect(await reason { try await session.state() } == .notKept)
      #expect(await reason { try await session.share(fileAt: #filePath) } == .notKept)
      try await session.send(Data(), key: "key")
      #expect(await reason { try await session.flush() } == .notKept)
      #expect(!FileManager.default.fileExists(atPath: relay.folder))
    }
  }
}
