import EightwayLinux
import EightwayPlatform
import EightwayRelay

/// Serves the join page, and gives the relay the WebSockets of browsers.
package final class WebListener: Sendable {
  private static let policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self' wss: ws:; img-src 'self' data: blob:; "
    + "worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

  package let address: Address
  private let server: HTTPServer
  private let settings: Locked<WebSettings>

  package init(for relay: Relay, _ first: WebSettings, certificate: any Certificate) async throws {
    let (platform, settings) = (LinuxPlatform(), Locked(first))
    self.settings = settings
    server = try await platform.loop.run {
      let upgrades = HTTPServer.Upgrades(
        refusal: { request in
          request.path == "/ws"
            ? settings.withLock { $0.refusal(of: request) } : HTTPResponse(404, "")
        },
        accept: { socket, request in
          relay.accept(
            socket,
            binding: platform.cryptography.sha256(Array((request.host ?? "").lowercased().utf8)))
        })
      return try HTTPServer(
        on: first.listen, presenting: first.isSecure ? first.certificate ?? certificate : nil,
        upgrades: upgrades
      ) { request in
        var response =
          settings.withLock { $0.refusal(of: request) } ?? Self.page(at: request.path)
        response.headers += [
          ("cache-control", "no-cache"), ("x-content-type-options", "nosniff"),
          ("referrer-policy", "no-referrer"),
          ("content-security-policy", Self.policy),
        ]
        return response
      }
    }
    address = server.address
  }

  /// All but the address, and whether there is TLS.
  package func apply(_ new: WebSettings, certificate: any Certificate) async {
    settings.withLock { $0 = new }
    try? await LinuxPlatform().loop.run { [server] in server.present(new.certificate ?? certificate)
    }
  }

  private static func page(at path: String) -> HTTPResponse {
    let name =
      path.hasPrefix("/eightway/")
      ? "src/" + path.dropFirst(10) : "Join" + (path == "/" ? "/index.html" : path)
    return HTTPResponse(embedded: name) ?? HTTPResponse(404, "There is no such page.")
  }
}
