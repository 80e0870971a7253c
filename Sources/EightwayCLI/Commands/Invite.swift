import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire
import Glibc

private let installedConfig = "/etc/eightway/relay.yaml"

extension Command {
  static let invite = Command(
    name: "invite", operand: "SERVICE[/SESSION]",
    summary: "Print a link and a QR code for browsers",
    details: """
      Prints the address of a relay's join page for a service, and the same as a QR code. The link
      holds the service's key, so whoever sees it can join. A browser never sends that part.
      """,
    options: [
      Option(
        name: "config", value: "FILE",
        help: "Take the address and key from here (default: \(installedConfig))"),
      Option(
        name: "url", value: "URL", repeats: true,
        help: "The page's address, if not this machine's; repeat for failover"),
      Option(name: "key-file", value: "FILE", help: "The key of a closed service"),
      Option(
        name: "private", help: "Have people invite each other, instead of all joining one session"),
    ],
    examples: [
      "sudo eightway invite chat-app",
      "eightway invite chat-app/room-4 --url https://hall.example --key-file chat.key",
    ]
  ) { arguments in
    let path = try JoinPath(arguments.operand)
    guard path.mesh == nil, path.session.name == .lobby || !arguments.has("private") else {
      throw UsageError("a link cannot name a mesh, nor a session as well as --private")
    }
    var config: Config?
    let isComplete = arguments.has("url") && arguments.has("key-file")
    if let file = arguments["config"]
      ?? (isComplete || !FileSystem.exists(installedConfig) ? nil : installedConfig)
    {
      config = loadConfig(file)
      guard config != nil else { return 1 }
    }
    let service = path.session.service
    guard let served = (config ?? Config()).relay.policy.service(service) else {
      throw Failure(.unknownService, "the config does not serve \(service)")
    }
    let pages = try arguments.has("url") ? arguments.all("url").map(pageAddress) : [ownPage(config)]
    let key = try arguments["key-file"].map(SharedKey.init(file:)) ?? served.keys.first
    if config == nil, !isComplete {
      Output.errors.print(
        "eightway: with no --config, this assumes a relay with `web: true`\(key == nil ? " and no key" : "")"
      )
    }
    let fields: [(String, String?)] =
      [
        ("service", service.description),
        ("session", path.session.name == .lobby ? nil : path.session.name.description),
        ("private", arguments.has("private") ? "1" : nil), ("key", key?.revealed),
      ] + pages.dropFirst().map { ("relay", "ws" + $0.dropFirst(4) + "ws") }
    let link =
      pages[0] + "#"
      + fields.compactMap { name, value in value.map { "\(name)=\(escaped($0))" } }.joined(
        separator: "&")
    Output.standard.print(
      [link, qrCode(of: link, inColour: isatty(STDOUT_FILENO) == 1)].compactMap { $0 }.joined(
        separator: "\n"))
    return 0
  }
}

private func pageAddress(_ url: String) throws -> String {
  guard url.hasPrefix("https://") || url.hasPrefix("http://"),
    url.pathParts[2] != "", url.utf8.allSatisfy({ $0 > 32 && $0 < 127 }), !url.contains("#")
  else {
    throw UsageError("--url needs an address like https://hall.example:7810")
  }
  return url.hasSuffix("/") ? url : url + "/"
}

private func ownPage(_ config: Config?) throws(Failure) -> String {
  guard let web = config == nil ? WebSettings() : config?.web else {
    throw Failure(
      .invalid, "the config has no `web` setting, so the relay takes no browsers; add `web: true`")
  }
  return web.page(port: web.listen.port)
}

private func escaped(_ text: String) -> String {
  text.utf8.map { byte in
    let character = Character(Unicode.Scalar(byte))
    return byte < 128 && (character.isLetter || character.isNumber || "-._:/".contains(character))
      ? String(character) : "%" + [byte].hex
  }.joined()
}
