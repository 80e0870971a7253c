import EightwayLinux
import EightwayTestKit
import EightwayWire
import Foundation
import Testing

/// Holds the code to the vectors in `docs/protocol.md`.
@Suite struct TestVectorTests {
  let page = try! String(contentsOfFile: repository + "/docs/protocol.md", encoding: .utf8)
  let cryptography = LinuxPlatform().cryptography
  let key = try! SharedKey(parsing: "ewk1-" + (0..<32 as Range<UInt8>).hex)
  let chat = try! ServiceType("chat")
  let mina = try! DisplayName("Mina")
  let red = try! Label("red")
  let egg = VersionedInfo(source: .stated, version: 2, info: try! PeerInfo(["stage": "egg"]))
  let batch = Batch([Array("hi".utf8), Array("한".utf8)], topic: "chat")

  func vector(_ name: String) throws -> [UInt8] {
    let match = try page.firstMatch(
      of: Regex<(Substring, Substring)>("\n\(name):((?:\\s+(?:[0-9a-f]{2})+(?=\\s))+)"))
    return try #require(match.flatMap { [UInt8](hex: $0.1.filter { !$0.isWhitespace }) }, "\(name)")
  }

  func check<Kind: Frame & Equatable>(_ frames: KeyValuePairs<String, Kind>) throws {
    for (name, frame) in frames {
      var reader = FrameReader()
      #expect(try frame.encoded.hex == vector(name).hex, "\(name)")
      #expect(try reader.all(Kind.self, in: vector(name)) == [frame], "\(name)")
    }
  }

  var hello: Hello {
    get throws {
      Hello(
        service: chat, publicKey: try vector("public-key"), nonce: Array(repeating: 0xAA, count: 32)
      )
    }
  }

  var life: Life {
    get throws { Life(peer: NodeID(digest: try vector("peer-id")), number: 7) }
  }

  @Test func theProofsAreAsDocumented() throws {
    let id = try cryptography.id(ofPublicKey: hello.publicKey)
    let transcript = try Transcript(
      hello: hello, version: 1, relayNonce: Array(repeating: 0xBB, count: 32),
      binding: Array(repeating: 0xCC, count: 32))
    #expect(try id.description == vector("peer-id").hex)
    #expect(
      try transcript.proof(of: key, for: .peerKey, using: cryptography) == vector("peer-key-proof"))
    #expect(
      try transcript.proof(of: key, for: .relayKey, using: cryptography)
        == vector("relay-key-proof"))
    #expect(
      try cryptography.verify(
        vector("signature"), of: transcript.message(for: .identity), publicKey: hello.publicKey))

    let advert = PeerAdvert(id: id, service: chat, name: "Mina", version: 2, info: egg.info)
    #expect(
      try advert.tagged(with: key, using: cryptography).txt.contains(
        Array("_t=\(vector("advert-tag").hex)".utf8)))
  }

  @Test func aPeersFramesAreAsDocumented() throws {
    try check([
      "hello": PeerFrame.hello(hello),
      "attach": .attach(run: 9, number: 1, name: mina, info: egg),
      "join": .join(JoinRequest(slot: 1, life: 7, session: .lobby, mesh: red)),
      "track": .track(slot: 1, ref: 0, life: life, floor: 299, isFirst: true),
      "send": .send(slot: 1, number: 300, audience: .listed([0, 2]), batch: batch),
      "ack": .ack(lane: 4, number: 300),
    ])
  }

  @Test func featuresAndFieldsAreAsDocumented() throws {
    var request = JoinRequest(slot: 1, life: 7, session: .lobby, mesh: red)
    request.fields.generation = Generation(lineage: 5, number: 3)
    var record = try MemberRecord(
      life: life, name: mina, session: SessionID(service: chat, name: .lobby), mesh: red,
      isAway: false, info: egg)
    record.fields = request.fields
    try check([
      "attach-more": PeerFrame.attach(
        run: 9, number: 1, name: mina, info: egg, features: .transfers),
      "join-more": .join(request),
    ])
    try check([
      "features": RelayFrame.features(.fields),
      "member-more": .member(slot: 1, reach: .everything, record: record),
    ])
  }

  @Test func aRelaysFramesAreAsDocumented() throws {
    let record = try MemberRecord(
      life: life, name: mina, session: SessionID(service: chat, name: .lobby), mesh: red,
      isAway: false, info: egg)
    try check([
      "welcome": RelayFrame.welcome(keyProof: [], terms: Terms()),
      "close": .close(Failure(.badKey, "no"), mayRetry: false),
      "member": .member(slot: 1, reach: .everything, record: record),
      "joined": .joined(slot: 1, mesh: red),
      "open": .open(lane: 4, slot: 1, sender: life, floor: 299, isFirst: true),
      "deliver": .deliver(lane: 4, number: 300, batch: batch),
      "confirm": .confirm(slot: 1, number: 300),
      "left": .left(slot: 1, life: life, reason: .timeout, acked: 300, due: 0),
    ])
  }
}
