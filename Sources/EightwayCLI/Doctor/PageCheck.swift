import EightwayLinux
import EightwayPlatform
import EightwayWire

/// Tries one address of the join page as a browser would: the certificate, the name and a WebSocket.
struct PageCheck: Sendable {
  let page: String
  /// The box may take no browsers at all.
  var isGuess = false
  /// The hash of the certificate that the config names.
  var expected: [UInt8]?
  /// Where to dial, for a name that only mDNS knows, since this machine's own programs may not.
  var fallback: String?

  func run() async -> [Finding] {
    let parts = page.pathParts
    guard page.hasPrefix("https:"), var address = try? Address(dialling: parts[2], defaultPort: 443)
    else {
      return [
        .problem(
          "web", "\(page) is not https, so a browser withholds WebCrypto",
          cure: "put a proxy with TLS in front, and its name in web.hosts")
      ]
    }
    let (name, host) = (
      address.bareHost.lowercased(),
      address.port == 443 && parts[2].hasSuffix(":443") ? String(parts[2].dropLast(4)) : parts[2]
    )
    if let fallback, name.hasSuffix(".local") {
      address = Address(host: fallback, port: address.port)
    }
    let certificate: CertificateSummary
    do { certificate = try await probeTLS(at: address, site: name).get() } catch {
      guard !isGuess else { return [.note("web", "no join page at \(page): \(error)")] }
      let cure =
        error.message.contains("resolve")
        ? "have the network's DNS lead that name to the box"
        : "start the relay or its proxy, or restart it if `web` is new; behind a proxy on another port, give --url"
      return [.problem("web", "\(page): \(error)", cure: cure)]
    }
    var findings = [
      await visit(address, as: host, path: "/" + parts.dropFirst(3).joined(separator: "/") + "ws")
    ]
    // `check` has judged the one in the config.
    if certificate.binding == expected { return findings }
    if expected != nil {
      findings.append(
        .problem(
          "certificate", "\(page) does not present the one that the config names",
          cure: "reload the relay"))
    }
    let facts = CertificateFacts(der: certificate.der)
    if isGuess, let facts, !facts.covers(name) {
      let cure = "to try the page by the name that people use, give --url"
      findings.append(.note("certificate", "it is \(facts.summary)", cure: cure))
    }
    let faults = facts?.faultsForBrowsers(at: isGuess ? [] : [name]) ?? []
    return findings + faults.map { .problem("certificate", "the one at \(page) \($0)") }
  }

  private func visit(_ address: Address, as host: String, path: String) async -> Finding {
    let site = (try? Address(dialling: host))?.bareHost ?? host
    let start = "GET \(path) HTTP/1.1\r\nHost: \(host)\r\nOrigin: https://\(host)\r\n"
    let upgrade = [
      "Upgrade: websocket", "Connection: Upgrade", "Sec-WebSocket-Version: 13",
      "Sec-WebSocket-Protocol: eightway", "Sec-WebSocket-Key: ZWlnaHR3YXkgZG9jdG9yLg==", "", "",
    ]
    do {
      let (status, text) = try await probeHTTPS(at: address, site: site, start + "\r\n").get()
      guard status != 403 else {
        return .problem("web", "\(page) is refused", cure: "add the name to web.hosts, and reload")
      }
      guard text.hasPrefix("This is for WebSockets") else {
        return .problem(
          "web", "\(page) answers with status \(status), and not as a relay",
          cure: "have the proxy pass requests on to web.listen")
      }
      // A relay of 0.1 does not say.
      if let seen = text.split(separator: " to ").dropFirst().first, seen != host {
        return .problem(
          "web", "at \(page) a proxy changes the Host header to \(seen.quoted)",
          cure: "in nginx, proxy_set_header Host $http_host")
      }
      guard
        try await probeHTTPS(at: address, site: site, start + upgrade.joined(separator: "\r\n"))
          .get().status
          == 101
      else {
        return .problem(
          "web", "\(page) takes no WebSocket",
          cure: "have the proxy pass on the Upgrade and Connection headers, over HTTP/1.1")
      }
      return .ok("web", "\(page) takes browsers")
    } catch {
      return .problem("web", "\(page): \(error)", cure: "see that this is the port of web.listen")
    }
  }
}
