import EightwayPlatform
import EightwayRelay

extension WebSettings {
  /// A browser cannot see the certificate, so its proofs cover the host that it dialled. If any
  /// host were taken, a site in the middle could pass on proofs that were made for it.
  func refusal(of request: HTTPRequest) -> HTTPResponse? {
    guard let host = request.host, isOwn(host, reachedAt: request.localHost) else {
      return HTTPResponse(
        403, "This relay is not known by that name. Add it to web.hosts in its config.")
    }
    guard let origin = request.origin?.lowercased(), !origins.contains("*"),
      !origins.contains(origin)
    else { return nil }
    let parts = origin.split(separator: "://")
    return parts.count == 2 && isOwn(String(parts[1]), reachedAt: request.localHost)
      ? nil
      : HTTPResponse(
        403, "Pages of that site may not connect. Add it to web.origins in the relay's config.")
  }

  private func isOwn(_ authority: String, reachedAt local: String) -> Bool {
    guard let host = try? Address(dialling: authority.lowercased()).host else { return false }
    let name = System.hostName.lowercased()
    return hosts.contains(host)
      || [local, name, name.prefix { $0 != "." } + ".local"].contains(host)
      || (host == "localhost" && Address(host: local, port: 0).isLoopback)
  }
}
