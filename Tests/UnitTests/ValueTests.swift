import EightwayPlatform
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct ValueTests {
  @Test func serviceTypesFollowApplesRulesAndFoldCase() throws {
    #expect(try ServiceType("Chat-App2").description == "chat-app2")
    for bad in ["", "-a", "a-", "a--b", "123", "a_b", "a b", "채팅", "sixteen-letters1"] {
      #expect(throws: Failure.self, "\(bad)") { try ServiceType(bad) }
    }
  }

  @Test func aPathDefaultsToTheLobby() throws {
    #expect(try JoinPath("chat").session.description == "chat/lobby")
    #expect(try JoinPath("chat/3학년/빨강").mesh?.description == "빨강")
    for bad in ["chat/", "chat//red", "chat/a/b/c", "chat/a*", "chat/a\n", "/a"] {
      #expect(throws: Failure.self, "\(bad)") { try JoinPath(bad) }
    }
  }

  @Test func limitsCountBytesAndNameThemselves() throws {
    _ = try DisplayName(String(repeating: "한", count: 21))
    #expect(throws: Failure(.tooLarge, "a name is 64 bytes, over the limit of 63 bytes")) {
      try DisplayName(String(repeating: "한", count: 21) + "a")
    }
    #expect(throws: Failure(.tooLarge, "a topic is 256 bytes, over the limit of 255 bytes")) {
      try Topic(String(repeating: "t", count: 256))
    }
    #expect(throws: Failure.self) { try PeerInfo(["k": String(repeating: "v", count: 254)]) }
  }

  @Test func hostileTextIsSpelledOut() {
    #expect("a\u{1B}[31m\n\u{9B}\u{202E}한".printable == #"a\u{1b}[31m\n\u{9b}\u{202e}한"#)
    #expect(#"x" joined"#.quoted == #""x\" joined""#)
  }

  @Test func aKeyNeverShowsItself() throws {
    var random = Seeded(1)
    let key = SharedKey(using: &random)
    var shown = "\(key) \(String(reflecting: key))"
    dump(key, to: &shown)
    #expect(!shown.contains { $0.isNumber })
    #expect(try SharedKey(parsing: " \(key.revealed)\r\n") == key)
    let error = #expect(throws: Failure.self) { try SharedKey(parsing: "hunter2") }
    #expect(error?.message.contains("hunter2") == false)
  }

  @Test func anAdvertIsReadAsDNSSDPrescribes() throws {
    let id = String(repeating: "Ab", count: 16)
    let strings = ["", "_id=\(id)", "_s=Chat", "=x", "flag", "a=b=c", "a=later", "_future=1"]
    let advert = try PeerAdvert(txt: strings.map { Array($0.utf8) })
    #expect(advert.id.description == id.lowercased())
    #expect(advert.info.info.pairs == ["flag": "", "a": "b=c"])
    for bad in [["_s=chat"], ["_id=\(id)"], ["_id=\(id)", "_s=chat", "_v=-1"]] {
      #expect(throws: Failure.self) { try PeerAdvert(txt: bad.map { Array($0.utf8) }) }
    }
  }

  @Test func reservedKeysIgnoreCaseAndAPairThatIsNotTextIsLeftOut() throws {
    let strings = ["_ID=" + String(repeating: "0", count: 32), "_S=chat", "_s=later", "Stage=egg"]
    let binary: TXTRecord = [Array("photo=".utf8) + [0xFF], [0xFF, 0x3D]]
    let advert = try PeerAdvert(txt: strings.map { Array($0.utf8) } + binary)
    #expect(advert.service.description == "chat" && advert.info.info.pairs == ["Stage": "egg"])
  }

  @Test func anyBytesSurviveAsAPath() {
    var random = Seeded(1)
    let alphabet: [UInt8] = [0x2F, 0x61, 0x80, 0x8F, 0xBE, 0xBF, 0xC3, 0xCC, 0xED, 0xF4, 0xFF]
    for _ in 0..<5000 {
      let bytes = (0..<8).map { _ in alphabet.randomElement(using: &random) ?? 0 }
      #expect(String(path: bytes).pathBytes == bytes)
    }
    #expect(String(path: "é/한.txt".utf8) == "é/한.txt")
  }

  @Test func addressesAreReadAsPeopleWriteThem() throws {
    let dialled = try ["box", "box:1", "[::1]:2", "::1", "[fe80::1%eth0]"].map {
      try Address(dialling: $0).description
    }
    #expect(dialled == ["box:7808", "box:1", "[::1]:2", "[::1]:7808", "[fe80::1%eth0]:7808"])
    let listened = try ["9", ":9", "*:9", "localhost:0", "0.0.0.0"].map {
      try Address(listening: $0).description
    }
    #expect(listened == ["[::]:9", "[::]:9", "[::]:9", "127.0.0.1:0", "0.0.0.0:7808"])
    for bad in ["", ":1", "7808", "box:0", "box:65536", "box:", "[::1", "tls://box:1", "a b:1"] {
      #expect(throws: Failure.self, "\(bad)") { try Address(dialling: bad) }
    }
    #expect(throws: Failure.self) { try Address(listening: "box.local:1") }
  }

  @Test func theQueueAndTheBoundedMapAgreeWithArrays() {
    var random = Seeded(4)
    var (queue, line) = (Queue<Int>(), [Int]())
    var (map, recent) = (BoundedMap<Int, Int>(capacity: 5), [Int]())
    for _ in 0..<3000 {
      let value = random.int(0...9)
      recent.removeAll { $0 == value }
      if random.chance(52) {
        queue.append(value)
        line.append(value)
        recent.append(value)
        #expect(map.insert(value, for: value) == (recent.count > 5 ? recent.removeFirst() : nil))
      } else {
        #expect(queue.dequeue() == (line.isEmpty ? nil : line.removeFirst()))
        map.remove(value)
      }
      #expect(Array(queue) == line && map.values == recent)
    }
  }
}
