import EightwayConfig
import EightwayLinux
import EightwayRelay
import EightwayWire

let installedConfig = "/etc/eightway/relay.yaml"

/// The address of a join page, with what a browser needs to join. It never sends the part after `#`.
struct JoinLink {
  /// The first is opened, and the rest are for failover.
  private let pages: [String]

  init(urls: [String], config: Config?) throws {
    pages = try urls.isEmpty ? [ownPage(config)] : urls.map(pageAddress)
  }

  func text(for session: SessionID, isPrivate: Bool = false, credential: Credential?) -> String {
    let fields: [(String, String?)] =
      [
        ("service", session.service.description),
        ("session", session.name == .lobby ? nil : session.name.description),
        ("private", isPrivate ? "1" : nil), ("key", credential?.revealed),
      ] + pages.dropFirst().map { ("relay", "ws" + $0.dropFirst(4) + "ws") }
    return pages[0] + "#"
      + fields.compactMap { name, value in value.map { "\(name)=\(escaped($0))" } }.joined(
        separator: "&")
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
