import EightwayLinux
import EightwayTestKit
import EightwayWire
import Foundation
import Testing

extension TestVectorTests {
  @Test func aPassAndItsFramesAreAsDocumented() throws {
    let claims = try PassClaims(
      id: PassID(7), service: chat, role: RoleName("pupil"),
      sessions: ["7b", "club-*"].map(Wildcard.init), name: mina,
      expiry: 1_900_000_000)
    let (pass, stored) = (
      Credential(claims, under: key, using: cryptography), repository + "/Tests/Stored/pass-1.txt"
    )
    #expect(try pass.revealed == "ewp1-" + (vector("pass-claims") + vector("pass-secret")).hex)
    #expect(try Credential(parsing: String(contentsOfFile: stored, encoding: .utf8)) == pass)

    var (hello, rights) = (try hello, Rights())
    hello.claims = claims.bytes
    let transcript = Transcript(
      hello: hello, version: 1, relayNonce: Array(repeating: 0xBB, count: 32),
      binding: Array(repeating: 0xCC, count: 32))
    #expect(
      try transcript.proof(of: pass.secret, for: .peerKey, using: cryptography)
        == vector("pass-peer-proof"))
    #expect(
      try transcript.proof(of: pass.secret, for: .relayKey, using: cryptography)
        == vector("pass-relay-proof"))

    (rights.role, rights.name, rights.sessions) = (claims.role, mina, claims.sessions)
    (rights.topics, rights.rates) = (
      .topics([try Topic("chat")]), Rates(messages: 5, bytes: 2_000_000)
    )
    rights.mayMeetPrivately = false
    let move = try ModerationRequest(.move, life.peer.description, mesh: "red")
    try check([
      "hello-pass": PeerFrame.hello(hello), "moderate": .store(.moderate(id: 3, slot: 1, move)),
    ])
    try check(["rights": RelayFrame.rights(slot: 1, rights)])
  }

  @Test func aPassThatIsCutOrHasMoreIsRefusedAndNeverShown() throws {
    let text = try "ewp1-" + (vector("pass-claims") + vector("pass-secret")).hex
    for wrong in (5..<text.count).map({ String(text.prefix($0)) }) + [
      text + "00", text + " " + text,
    ] {
      #expect(throws: Failure.self) { try Credential(parsing: wrong) }
    }
    #expect(throws: Failure.self) { try SharedKey(parsing: text) }
    let (pass, secret) = try (Credential(parsing: text), vector("pass-secret"))
    var dumped = ""
    dump(pass, to: &dumped)
    for shown in [dumped, "\(pass)", SharedKey.redacting("cannot read \(text)")] {
      #expect(!shown.contains(secret.hex) && !shown.contains("\(secret)".dropFirst().dropLast()))
    }
  }
}

@Suite struct AccessValueTests {
  @Test func datesAreWrittenAsFoundationWritesThem() {
    var random = Seeded(1)
    for seconds in [0, 951_782_400, 4_107_542_399] + (0..<500).map({ _ in random.int(0...1 << 33) })
    {
      let iso = Date(timeIntervalSince1970: Double(seconds)).formatted(.iso8601)
      #expect(seconds.asDate == iso.prefix(16).replacing("T", with: " ") + " UTC")
    }
  }

  @Test(arguments: [
    ("*", "7*", true), ("7*", "7b*", true), ("7*", "*", false), ("7b", "7b*", false),
    ("*b", "7*", false),
  ])
  func aPatternCoversOnlyThoseThatMatchNoMore(wide: String, narrow: String, covers: Bool) throws {
    #expect(try Wildcard(wide).covers(Wildcard(narrow)) == covers)
  }

  @Test func savedSanctionsAreReadBackAndAnyChangeIsNoticed() throws {
    var random = Seeded(2)
    let (cryptography, list) = (
      LinuxPlatform().cryptography, (0..<5).map { _ in random.sanction() }
    )
    let text = SavedSanctions([(try ServiceType("chat"), list)]).text(using: cryptography)
    #expect(try SavedSanctions(parsing: text, using: cryptography).lists.first?.sanctions == list)
    for wrong in [
      "", "ews1-", String(text.dropLast(3)), text.replacing("6368", with: "6369"), "ews2-00",
    ] {
      let failure = #expect(throws: Failure.self) {
        try SavedSanctions(parsing: wrong, using: cryptography)
      }
      #expect(failure?.reason == (wrong == "ews2-00" ? .version : .damaged))
    }
  }
}

extension Seeded {
  mutating func sanction() -> Sanction {
    let subject = chance(50) ? Subject.pass(PassID(next())) : .peer(life().peer)
    var sanction = Sanction(
      .init(pick([.ban, .mute])!, of: subject, in: try! Wildcard("7*")), by: record().name)
    (sanction.name, sanction.peer) = chance(50) ? (nil, nil) : (record().name, life().peer)
    (sanction.time, sanction.version, sanction.isLifted) = (integer(), integer(), chance(50))
    return sanction
  }
}
