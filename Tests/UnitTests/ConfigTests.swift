import EightwayConfig
import EightwayLinux
import EightwayRouter
import EightwayWire
import Foundation
import Testing

@Suite struct ConfigTests {
  static let keyText = "ewk1-" + String(repeating: "0a", count: 32)
  static let clean = """
    name: 강당
    listen: "[::]:7900"
    discovery: true
    services:
      chat-app: {key_file: chat.key, mesh_size: 4, when_full: refuse, grace: 120s, patience: 1500ms}
    bridges:
      - {from: chat-app/교사, to: "chat-app/class-*", topics: [announce], both_ways: true}
    limits: {peers: 10000, memory: 512MiB}

    """

  let folder = Folder()

  func load(_ bytes: some Sequence<UInt8>, key: some Sequence<UInt8> = keyText.utf8) throws
    -> Config
  {
    try folder.write(key, to: "chat.key")
    return try Config(file: folder.write(bytes, to: "relay.yaml"), platform: LinuxPlatform())
  }

  func mistakes(in bytes: some Sequence<UInt8>) -> [String] {
    let invalid = #expect(throws: Config.Invalid.self) { try load(bytes) }
    return invalid?.lines.map { $0.replacing(folder.path + "/", with: "") } ?? []
  }

  @Test func everySettingIsRead() throws {
    let config = try load(("state_dir: state\n" + Self.clean).utf8)
    let service = try #require(config.relay.policy.service(ServiceType("chat-app")))
    #expect(config.relay.name.text == "강당")
    #expect(config.relay.listen.description == "[::]:7900")
    #expect(config.stateFolder == folder.path + "/state")
    #expect(try service.keys == [SharedKey(parsing: Self.keyText)])
    #expect(service.terms.meshSize == 4 && service.whenFull == .refuse)
    #expect(service.terms.grace == .seconds(120) && service.patience == .milliseconds(1500))
    #expect(
      config.relay.policy.bridges.map(\.from.description) == ["chat-app/교사", "chat-app/class-*"])
    #expect(try config.relay.policy.bridges[0].reach == .topics([Topic("announce")]))
    #expect(config.relay.policy.limits.memory == 512 << 20)
    #expect(try config.relay.policy.service(ServiceType("other")) == nil)
  }

  @Test func linksAreDiscoveredUnlessDiscoveryIsOff() throws {
    let links = "links: {key_file: chat.key, connect: [hall-b.local, '10.0.0.2:1']}"
    let relay = try load(links.utf8).relay
    #expect(relay.links.map(\.description) == ["hall-b.local:7808", "10.0.0.2:1"])
    #expect(relay.policy.linkKeys.count == 1 && relay.discoversLinks)
    #expect(try !load("discovery: off\n\(links)".utf8).relay.discoversLinks)
  }

  static let encodings: [String: @Sendable (String) -> [UInt8]] = [
    "BOM": { Array(("\u{FEFF}" + $0).utf8) },
    "CRLF": { Array(($0 + "\n").replacing("\n", with: "\r\n").utf8) },
    "CR": { Array($0.replacing("\n", with: "\r").utf8) },
    "UTF-16LE": { ("\u{FEFF}" + $0).utf16.flatMap { [UInt8($0 & 255), UInt8($0 >> 8)] } },
    "UTF-16BE": { ("\u{FEFF}" + $0).utf16.flatMap { [UInt8($0 >> 8), UInt8($0 & 255)] } },
    "UTF-16LE, no BOM": { $0.utf16.flatMap { [UInt8($0 & 255), UInt8($0 >> 8)] } },
  ]

  @Test(arguments: encodings.keys.sorted())
  func aConfigAndItsKeyReadTheSameHoweverTheyWereSaved(encoding: String) throws {
    let encode = try #require(Self.encodings[encoding])
    let config = try load(encode(Self.clean), key: encode(Self.keyText + "\n"))
    #expect(try config.relay.policy == load(Self.clean.utf8).relay.policy)
    #expect(config.relay.name.text == "강당")
  }

  @Test(arguments: [
    ("mesh_size: 4", #"mesh_size: "4""#), ("120s", "2m"), ("120s", "'1 min 60 sec'"),
    ("1500ms", "1.5s"),
    ("both_ways: true", "both_ways: Yes"), ("both_ways: true", "both_ways: 'ON'"),
    ("refuse", "Refuse"),
    ("10000", "10_000"), ("10000", "'10,000'"), ("512MiB", "0.5 GiB"), ("[announce]", "announce"),
    ("chat-app: {", "Chat-App: {"), ("chat.key", "[./chat.key]"), ("name:", "---\nname:"),
    ("{peers: 10000,", "{<<: [{peers: 10000}, {peers: 2}],"),
    ("{peers: 10000,", "{<<: &base {peers: 10000, memory: 1GiB},"),
  ])
  func otherSpellingsMeanTheSame(clean: String, typed: String) throws {
    let policy = try load(Self.clean.replacing(clean, with: typed).utf8).relay.policy
    #expect(try policy == load(Self.clean.utf8).relay.policy)
  }

  @Test(arguments: [
    (
      "services:\n  a:\n    open: yes\n    mesh_size: 12",
      "4: services.a.mesh_size is 12, but a mesh holds 2 to 8"
    ),
    (
      "services:\n  a: {open: yes, meshsize: 4}",
      "2: services.a.meshsize is not a setting; did you mean mesh_size?"
    ),
    ("name: a\nservice:\n  a: {open: yes}", "2: service is not a setting; did you mean services?"),
    ("name: a\nname: b", "2: name is set twice, first on line 1"),
    ("name: a\nservices:", "2: services has no value"),
    ("services: {}", "1: services lists none"),
    ("services:\n  a:", "2: services.a has no value"),
    ("services:\n  a: {key_file: ~}", "2: services.a.key_file has no value"),
    ("services:\n  a: {key_file: []}", "2: services.a.key_file lists no file"),
    ("services:\n  a: {open: no}", "2: services.a needs a key_file"),
    ("services:\n  a: {open: yes, key_file: chat.key}", "2: services.a has both"),
    (
      "services:\n  a: {key_file: gone.key}",
      "2: services.a.key_file: cannot read gone.key: No such file"
    ),
    (
      "services:\n  a: {key_file: relay.yaml}",
      "2: services.a.key_file: relay.yaml: this is not a key"
    ),
    ("services:\n  a: {open: yes}\n  A: {open: yes}", "3: services.A is set twice"),
    ("services:\n  my_app: {open: yes}", "2: services.my_app cannot be served"),
    ("services:\n  a: {open: yes, grace: 30}", "2: services.a.grace is 30, but it must be a time"),
    ("services:\n  a: {open: yes, grace: 1e999s}", "2: services.a.grace is \"1e999s\""),
    ("limits: {peers: 10.000}", "1: limits.peers is \"10.000\""),
    ("services:\n  a: {open: yes, grace: 1 5s}", "2: services.a.grace is \"1 5s\""),
    ("services:\n  a: {key_file: \(keyText)}", "cannot read ewk1-(a key, not shown): No such file"),
    (keyText, "the file is \"ewk1-(a key, not shown)\""),
    ("name:\u{A0}a\nlisten: 1", "line 1 has a no-break space"),
    ("```yaml\nname: a\n```", "remove the ``` lines"),
    (String(repeating: "%TAG ! a\n", count: 9), "9: more than the limit of 8 lines start with %"),
    ("links: {connect: [b]}", "1: links needs a key_file"),
    ("links: {key_file: chat.key, connect: ['b:x']}", "1: links.connect[1]: the port in"),
    (
      "discovery: no\nlinks: {key_file: chat.key, discover: yes}",
      "2: links.discover needs `discovery: true`"
    ),
    (
      "services: {a: {key_file: chat.key}}\nlinks: {key_file: chat.key}",
      "2: links.key_file is a service's key too"
    ),
    ("discovery: maybe", "1: discovery is \"maybe\", but it must be true or false"),
    ("name: “hall”", "1: name is in curly quotes"),
    ("name: \"a\\e[2J\"", #"1: name is "a\u{1b}[2J", which has"#),
    ("listen: box:7808", "1: listen: \"box\" is not an IP address"),
    ("listen: [::]:7808", "put an IPv6 address in quotes"),
    ("services:\n\ta: {open: yes}", "2: this is not valid YAML"),
    ("name: a\n---\nname: b", "2: a second document starts here"),
    ("# nothing yet", "1: the file has no settings"),
    ("- a", "1: the file is a list"),
    ("bridges:\n  - {from: a/x}", "2: bridges[1] needs `to`"),
    ("bridges:\n  - {from: a, to: a/y}", "2: bridges[1].from: \"a\" is not SERVICE/SESSION"),
    ("bridges:\n  - {from: a/x/red, to: a/x/blue}", "2: bridges[1] joins a session to itself"),
    ("bridges:\n  - {from: a/x, to: a/y, topics: []}", "2: bridges[1].topics must list"),
    ("services: {chat: {open: y}}\nbridges: [{from: chta/x, to: chat/y}]", "did you mean chat?"),
    (
      "services: {a: {open: y}, b: {key_file: chat.key}}\nbridges: [{from: b/x, to: a/x}]",
      "have different keys"
    ),
    ("tls: {cert_file: chat.key, key_file: chat.key}", "1: tls is not usable"),
  ])
  func aMistakeIsNamedWithItsLine(text: String, expected: String) {
    let found = mistakes(in: text.utf8)
    #expect(
      found.count == 1 && found[0].hasPrefix("relay.yaml:") && found[0].contains(expected),
      "\(found)")
  }

  @Test func allMistakesAreGivenAtOnceInOrder() {
    let found = mistakes(in: "limits: {peers: 0}\r\nnam: a\r\ndiscovery: 2".utf8)
    #expect(found.map { $0.prefix(13) } == ["relay.yaml:1:", "relay.yaml:2:", "relay.yaml:3:"])
  }

  @Test func aLegacyEncodingIsRefusedAtItsLine() {
    let eucKR: [UInt8] = [0xB0, 0xAD, 0xB4, 0xE7]
    #expect(
      mistakes(in: Array("# ok\nname: ".utf8) + eucKR).first?.hasPrefix(
        "relay.yaml:2: this is not UTF-8") == true)
  }

  @Test func hugeDeepAndMultipliedFilesAreRefusedByTheirLimits() {
    let bomb = (1..<12).reduce("a0: &a0 [x, x]\n") { text, level in
      text
        + "a\(level): &a\(level) [\(Array(repeating: "*a\(level - 1)", count: 9).joined(separator: ", "))]\n"
    }
    #expect(mistakes(in: bomb.utf8).first?.contains("aliases expanded") == true)
    #expect(
      mistakes(in: repeatElement(UInt8(ascii: "["), count: 100_000)).first?.contains("deeper than")
        == true)
    #expect(mistakes(in: "a: &a [*a]".utf8).first?.contains("names no anchor") == true)
    let endless = #expect(throws: Config.Invalid.self) {
      try Config(file: "/dev/zero", platform: LinuxPlatform())
    }
    #expect(endless?.description.contains("limit of 1048576 bytes") == true)
  }

  @Test func theExamplesLoad() throws {
    let names = try FileManager.default.contentsOfDirectory(atPath: repository + "/config").filter {
      $0.hasSuffix(".yaml")
    }
    #expect(names.count >= 3)
    for name in names {
      let text = try String(contentsOfFile: "\(repository)/config/\(name)", encoding: .utf8)
      for match in text.matches(of: /[\w-]+\.key/) {
        let key =
          match.output == "links.key" ? Self.keyText.replacing("0a", with: "0b") : Self.keyText
        try folder.write(key.utf8, to: String(match.output))
      }
      #expect(throws: Never.self, "\(name)") { try load(text.utf8) }
    }
  }

  @Test func limitsAdminAndLogAreRead() throws {
    let config = try load(
      """
      limits: {handshakes: 5, handshake_timeout: 1m, connections_per_address: "1,000",
        sessions_per_peer: 2, joins_per_second: 3, info_updates_per_second: 4}
      admin: {listen: "[::]", token_file: chat.key}
      log: {level: WARN, format: JSON}
      """.utf8)
    let limits = config.relay.policy.limits
    #expect(limits.handshakes == 5 && limits.connectionsPerAddress == 1000)
    #expect(limits.sessionsPerPeer == 2 && limits.joinsPerSecond == 3)
    #expect(limits.infoUpdatesPerSecond == 4)
    #expect(limits.handshakeTimeout == .seconds(60))
    #expect(
      config.admin?.address.description == "[::]:7809"
        && config.admin?.token?.revealed == Self.keyText)
    #expect(config.log.level.rawValue == "warning" && config.log.format.rawValue == "json")
    #expect(!"\(config)".contains("0a0a"))
  }

  @Test func theAdminListenerIsNeverOpenToOthersByAccident() throws {
    #expect(try load("admin: Off".utf8).admin == nil)
    #expect(try load("admin: {listen: 9000}".utf8).admin?.address.description == "127.0.0.1:9000")
    #expect(
      mistakes(in: "admin: {listen: '0.0.0.0:9000'}".utf8).joined().contains("needs a token_file"))
    #expect(mistakes(in: "admin: 127.0.0.1:9000".utf8).joined().contains("a group such as"))
    let shared = "links: {key_file: chat.key}\nadmin: {token_file: chat.key}"
    #expect(
      mistakes(in: shared.utf8).joined().contains(
        "relay.yaml:2: admin.token_file is a service or link key"))
  }
}
