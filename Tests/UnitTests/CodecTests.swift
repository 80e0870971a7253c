import EightwayTestKit
import EightwayWire
import Testing

@Suite struct CodecTests {
  func decode<Kind: Frame>(_ kind: Kind.Type, _ bytes: [UInt8]) throws -> [Kind] {
    var reader = FrameReader()
    return try reader.all(kind, in: bytes)
  }

  func framed(_ body: [UInt8]) -> [UInt8] {
    withUnsafeBytes(of: UInt32(body.count).bigEndian, Array.init) + body
  }

  func checkRoundTrips<Kind: Frame & Equatable>(_ make: (inout Seeded) -> Kind) throws {
    for seed in 1...200 as ClosedRange<UInt64> {
      var random = Seeded(seed)
      let frames = (0..<20).map { _ in make(&random) }
      var outbox = Outbox()
      for frame in frames { frame.encode(to: &outbox) }
      var (stream, count) = (ArraySlice<UInt8>(), outbox.count)
      outbox.drain { stream += $0 }
      #expect(stream.count == count && outbox.isEmpty)

      var (reader, decoded) = (FrameReader(), [Kind]())
      while !stream.isEmpty {
        count = min(stream.count, random.pick([1, 3, 50, 5000])!)
        decoded += try reader.all(Kind.self, in: Array(stream.prefix(count)))
        stream.removeFirst(count)
      }
      #expect(decoded == frames, "seed \(seed)")
    }
  }

  @Test func framesSurviveAnyCuttingOfTheStream() throws {
    try checkRoundTrips { $0.peerFrame() }
    try checkRoundTrips { $0.relayFrame() }
    try checkRoundTrips { $0.linkFrame() }
    try checkRoundTrips { $0.channelFrame() }
    try checkRoundTrips { $0.historyFrame() }
  }

  @Test func recordsAndCursorsComeBackAsTheyWereWritten() throws {
    var (random, cursor) = (Seeded(2), Cursor())
    for _ in 0..<200 {
      let entry = random.entry()
      #expect(try Entry(record: entry.record).record == entry.record)
      cursor.pass(entry)
      let text = cursor.description
      #expect(try Cursor(parsing: text).description == text)
      #expect(throws: Failure.self) { try Cursor(parsing: String(text.dropLast(2))) }
    }
  }

  @Test func unknownFramesAndTrailingFieldsAreIgnored() throws {
    var random = Seeded(1)
    for _ in 0..<300 {
      var frame = random.peerFrame()
      // What follows a `hello` without claims is its claims.
      if case .hello(var hello) = frame {
        hello.claims = [1]
        frame = .hello(hello)
      }
      let stream = framed([0xEE, 1, 2]) + framed(frame.encoded.dropFirst(4) + [9, 9, 9])
      #expect(try decode(PeerFrame.self, stream) == [frame])
    }
  }

  @Test func aFrameOfTheFirstReleaseIsTheStartOfTodays() throws {
    var random = Seeded(4)
    let record = random.record()
    let claims = [record.asReleased, record].map {
      ChannelFrame.claim(Claim(record: $0, attachment: 1, stamp: 2, birth: 3))
    }
    #expect(claims[1].encoded.dropFirst(4).starts(with: claims[0].encoded.dropFirst(4)))
    #expect(try decode(ChannelFrame.self, claims[0].encoded) == [claims[0]])

    var offer = Offer(clock: 1, services: nil, bridges: [])
    offer.features = .fields
    let released = framed(ChannelFrame.offer(offer).encoded.dropFirst(4).dropLast())
    offer.features = []
    #expect(try decode(ChannelFrame.self, released) == [.offer(offer)])
  }

  @Test(
    arguments: [
      ([1, 63, 0], "field 63 is a relay's to state"), ([2, 65, 0, 65, 0], "ascending order"),
      ([17], "over its limit of 16"), ([1, 64, 0x81, 2], "over its limit of 256"),
    ] as [([UInt8], String)])
  func aJoinWithFieldsThatAPeerMayNotStateIsRefusedWithTheCause(fields: [UInt8], cause: String) {
    let join = PeerFrame.join(JoinRequest(slot: 1, life: 1, session: .lobby, mesh: nil))
    let failure = #expect(throws: Failure.self) {
      try decode(PeerFrame.self, framed(join.encoded.dropFirst(4) + fields))
    }
    #expect(failure?.message.contains(cause) == true)
  }

  @Test func aFrameCutShortIsAViolation() {
    var random = Seeded(2)
    for _ in 0..<1000 {
      var frame = random.relayFrame()
      // A record may end before its extension, as those of 0.1 do.
      if case .member(let slot, let reach, let record) = frame {
        frame = .member(slot: slot, reach: reach, record: record.asReleased)
      }
      let body = Array(frame.encoded.dropFirst(4))
      let short = Array(body.prefix(random.int(0...body.count - 1)))
      #expect(
        #expect(throws: Failure.self) { try decode(RelayFrame.self, framed(short)) }?.reason
          == .protocolError)
    }
  }

  @Test func aDamagedFrameIsRefusedOrElseEncodesToWhatItDecodesTo() throws {
    var random = Seeded(3)
    var refused = 0
    for _ in 0..<5000 {
      var body = Array(random.peerFrame().encoded.dropFirst(4))
      for _ in 0..<random.int(1...3) {
        body[random.int(0...min(40, body.count - 1))] = random.bytes(1)[0]
      }
      guard let frames = try? decode(PeerFrame.self, framed(body)) else {
        refused += 1
        continue
      }
      #expect(try decode(PeerFrame.self, frames.flatMap(\.encoded)) == frames)
    }
    #expect((500...4500).contains(refused))
  }

  @Test func anOversizedFrameIsRefusedFromItsLengthAlone() {
    #expect(throws: Failure.self) { try decode(PeerFrame.self, [0x00, 0x44, 0x00, 0x01]) }
  }

  @Test(
    arguments: [
      [0x11, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x10],  // 2^53 and more
      [0x11, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x00],  // nine bytes
      [0x22, 1, 1, 1, 2, 5, 5, 3, 0, 0, 0],  // a ref listed twice
      [0x22, 1, 1, 0, 2, 0, 0],  // a batch with no message
      [0x22, 1, 1, 0, 4, 0, 0, 2, 7],  // a message longer than its batch
      [0x22, 1, 1, 0, 4, 0, 1, 0xFF, 0],  // a topic that is not UTF-8
      [0x04, 2, 1, 2, 1, 0x61, 0, 1, 0x61, 0],  // an info key twice
      [0x04, 2, 1, 1, 1, 0x5F, 0],  // a reserved info key
    ] as [[UInt8]])
  func malformedFieldsAreViolations(body: [UInt8]) {
    #expect(
      #expect(throws: Failure.self) { try decode(PeerFrame.self, framed(body)) }?.reason
        == .protocolError)
  }

  @Test func theLargestMessageFitsInAFrameWithTheLargestAudience() throws {
    let batch = Batch(
      [[UInt8](repeating: 7, count: Limits.messageBytes)], topic: String(repeating: "t", count: 255)
    )
    let frame = PeerFrame.send(
      slot: 1, number: 1, audience: .listed(Array(0..<65_536)), batch: batch)
    #expect(try decode(PeerFrame.self, frame.encoded).count == 1)
    #expect(batch.bytes.count <= Batch.size(topic: batch.topic, messageBytes: Limits.messageBytes))
  }

  @Test func aLargeBatchIsSharedByOutboxesAndNotCopied() {
    let batch = Batch([[UInt8](repeating: 7, count: 1000)])
    var (outbox, addresses) = (Outbox(), [UnsafeRawPointer?]())
    RelayFrame.deliver(lane: 1, number: 1, batch: batch).encode(to: &outbox)
    outbox.drain { addresses.append($0.baseAddress) }
    #expect(addresses.contains(batch.bytes.withUnsafeBytes(\.baseAddress)))
  }

  @Test func whatTheOtherSideSaysOfAFailureIsMadePrintable() throws {
    let frame = RelayFrame.close(Failure(Reason("a\n"), "\u{1B}[2J"), mayRetry: true)
    #expect(
      try decode(RelayFrame.self, frame.encoded) == [
        .close(Failure(Reason(#"a\n"#), #"\u{1b}[2J"#), mayRetry: true)
      ])
  }

  @Test func anOutboxDrainedInStepsGivesTheSameBytes() {
    var random = Seeded(9)
    for _ in 0..<200 {
      let frames = (0..<random.int(1...20)).map { _ in random.relayFrame() }
      var (outbox, bytes) = (Outbox(), [UInt8]())
      for frame in frames { frame.encode(to: &outbox) }
      let total = outbox.count
      while !outbox.isEmpty {
        let (before, step) = (bytes.count, random.int(1...500))
        outbox.drain(atMost: step) { bytes += $0 }
        #expect(bytes.count == min(total, before + step) && outbox.count == total - bytes.count)
      }
      #expect(bytes == frames.flatMap(\.encoded))
    }
  }
}
