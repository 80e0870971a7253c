import EightwayPlatform
import EightwayRelay
import EightwayWire

/// Under which names the box answers browsers, and to which sites' pages.
struct WebAccess: Sendable {
  var settings: WebSettings
  /// The latest that Avahi has given the box.
  var localName: String?
  /// Those that it has now, other than a container's or a tunnel's.
  var addresses: [String] = []
  /// Its addresses that anyone has lately connected to, the latest last.
  var addressesInUse: [String] = []

  /// A browser cannot see the certificate, so its proofs cover the host that it dialled. If any
  /// host were taken, a site in the middle could pass on proofs that were made for it.
  func check(_ request: HTTPRequest) throws(Failure) {
    guard let host = request.host, isOwn(host, reachedAt: request.localHost) else {
      throw Failure(
        .forbidden,
        "the relay is not known by the name \((request.host ?? "").quoted); add it to web.hosts in the config"
      )
    }
    guard let origin = request.origin?.lowercased(), !settings.origins.contains("*"),
      !settings.origins.contains(origin)
    else { return }
    let parts = origin.split(separator: "://")
    guard parts.count == 2, isOwn(String(parts[1]), reachedAt: request.localHost) else {
      throw Failure(
        .forbidden,
        "pages of \(origin.quoted) may not connect; add it to web.origins in the config")
    }
  }

  private func isOwn(_ authority: String, reachedAt local: String) -> Bool {
    guard let given = try? Address(dialling: authority.lowercased()).bareHost else { return false }
    let host = given.last == "." ? String(given.dropLast()) : given
    return settings.hosts.contains(given) || settings.hosts.contains(host)
      || [local, localName].contains(host) || addresses.contains(host)
      || BoxNames.hostNames.contains(host)
      || (host == "localhost" && Address(host: local, port: 0).isLoopback)
  }
}

extension HTTPRequest {
  /// A page usually dials its own site, so if the two differ a proxy may have changed the header.
  var doubtOfHost: String? {
    guard let host, let site = origin?.split(separator: "://").last,
      site.lowercased() != host.lowercased()
    else { return nil }
    return "a proxy has changed the Host header to \(host.quoted), from a page of \(site.quoted); "
      + "it must pass that on with its port, in nginx as $http_host"
  }
}
