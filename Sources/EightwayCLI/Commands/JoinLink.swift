import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWeb
import EightwayWire

let installedConfig = "/etc/eightway/relay.yaml"

/// The address of a join page, with what a browser needs to join. It never sends the part after `#`.
struct JoinLink {
  static let appOption = Command.Option(
    name: "app", help: "Lead to your own app, from web.root, and not to the join page")

  /// The addresses of one page, best first.
  let pages: [String]
  private let failover: [String]
  private let isApp: Bool
  private var warnings: [String]

  /// From `--url` and `--app`, and else from the config and this machine.
  init(_ arguments: Arguments, config: Config?) async throws {
    let urls = try arguments.all("url").map(pageAddress)
    (failover, isApp) = (Array(urls.dropFirst()), arguments.has("app"))
    if let first = urls.first {
      (pages, warnings) = ([first], urls.compactMap(problem))
      return
    }
    guard let web = config == nil ? WebSettings() : config?.web else {
      throw Failure(
        .invalid, "the config has no `web` setting, so the relay takes no browsers; add `web: true`"
      )
    }
    guard !isApp || config == nil || web.root != nil else {
      throw Failure(.invalid, "the config has no web.root, so the relay serves no app")
    }
    let names = BoxNames(
      web, localName: await LinuxPlatform().localNames().first { _ in true } ?? nil)
    let own = JoinPages(web, names: names, port: web.listen.port, certificate: config?.certificate)
    (pages, warnings) = (own.all, own.warnings)
    if isApp, let root = web.root, !FileSystem.exists(root + "/index.html") {
      warnings.append("\(root.printable) has no index.html")
    }
    let port = Address(
      host: names.listensEverywhere ? "127.0.0.1" : web.listen.host, port: web.listen.port)
    if (try? BlockingSocket.probe(port)) == nil {
      warnings.append(
        "nothing listens on port \(port.port) here; start the relay, or restart it if `web` is new")
    }
  }

  func printWarnings() {
    for warning in warnings { Output.errors.print("eightway: phones may not get in: \(warning)") }
  }

  func text(
    at page: String? = nil, for session: SessionID, isPrivate: Bool = false, credential: Credential?
  ) -> String {
    let fields: [(String, String?)] =
      [
        ("service", session.service.description),
        ("session", session.name == .lobby ? nil : session.name.description),
        ("private", isPrivate ? "1" : nil), ("key", credential?.revealed),
      ] + failover.map { ("relay", "ws" + $0.dropFirst(4) + "ws") }
    return (page ?? pages[0]) + (isApp ? "app/#" : "#")
      + fields.compactMap { name, value in
        value.map { "\(name)=\($0.percentEncoded(keeping: ":/"))" }
      }.joined(separator: "&")
  }
}

func pageAddress(_ url: String) throws -> String {
  guard url.hasPrefix("https://") || url.hasPrefix("http://"),
    url.pathParts[2] != "", url.utf8.allSatisfy({ $0 > 32 && $0 < 127 }), !url.contains("#")
  else {
    throw UsageError("--url needs an address like https://hall.example:7810")
  }
  return url.hasSuffix("/") ? url : url + "/"
}

private func problem(with page: String) -> String? {
  let address = try? Address(dialling: page.pathParts[2].lowercased())
  if address?.isLoopback == true || address?.host == "localhost" {
    return "on a phone, \(page) leads to the phone itself"
  }
  return page.hasPrefix("https:") ? nil : "without https a browser withholds WebCrypto from \(page)"
}
