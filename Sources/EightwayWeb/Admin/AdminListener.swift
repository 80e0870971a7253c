import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire

/// Serves a relay's health, status, metrics and status page. It can change nothing.
package final class AdminListener: Sendable {
  private static let headers = [
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    (
      "content-security-policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        + "base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
  ]

  package let address: Address
  private let token: Locked<AdminToken?>

  package init(for relay: Relay, on address: Address, token: AdminToken?) async throws {
    let token = Locked(token)
    self.token = token
    self.address = try await LinuxPlatform().loop.run {
      try HTTPServer(on: address) { request in
        var response = await Self.answer(request, about: relay, token: token.withLock { $0 })
        response.headers += Self.headers
        return response
      }.address
    }
  }

  /// A listener that others can reach is never left without one.
  package func setToken(_ new: AdminToken?) {
    if new != nil || address.isLoopback { token.withLock { $0 = new } }
  }

  private static func answer(_ request: HTTPRequest, about relay: Relay, token: AdminToken?) async
    -> HTTPResponse
  {
    // Health checks seldom hold secrets, and learn nothing here that a connection would not tell.
    let needsNoToken = request.path == "/healthz" && token != nil
    if !needsNoToken, let refusal = request.refusal(token: token) { return refusal }
    switch request.path {
    case "/healthz":
      return await relay.isServing ? HTTPResponse(200, "ok") : HTTPResponse(503, "draining")
    case "/status.json":
      let given = request.query.first { $0.hasPrefix("limit=") }?.dropFirst(6)
      guard let limit = given.map({ Int($0) }) ?? .max, limit >= 0 else {
        return HTTPResponse(400, "limit must be a number of peers.")
      }
      return HTTPResponse(type: "application/json", body: await relay.status(listing: limit).json)
    case "/metrics":
      let metrics = Metrics(await relay.status(listing: 0), process: ProcessUsage())
      return HTTPResponse(type: "text/plain; version=0.0.4; charset=utf-8", body: metrics.text.utf8)
    default:
      return HTTPResponse(embedded: "Page" + (request.path == "/" ? "/status.html" : request.path))
        ?? HTTPResponse(404, "There are /, /healthz, /status.json and /metrics.")
    }
  }
}
