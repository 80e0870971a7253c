import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire

/// Serves the join page and the operator's app, and gives the relay the WebSockets of browsers.
package actor WebListener {
  /// A box may get its address after it has started, or move to another network.
  private static let addressCheck = Duration.seconds(2)

  package nonisolated let address: Address
  private let server: HTTPServer
  private let access: Locked<WebAccess>
  /// Nil if the box is to make its own.
  private var operators: (any Certificate)?
  private var stored: StoredCertificate
  /// Nil without TLS.
  private let presented: Locked<any Certificate>?

  /// `certificate` is the one that the operator has given the relay, if any.
  package init(
    for relay: Relay, _ settings: WebSettings, certificate: (any Certificate)?,
    stored: sending StoredCertificate
  ) async throws {
    let localNames = LinuxPlatform().localNames()
    let localName = await localNames.first { _ in true } ?? nil
    let (access, operators) = (
      Locked(WebAccess(settings: settings, localName: localName)),
      settings.certificate ?? certificate
    )
    let names = BoxNames(settings, localName: localName)
    let first =
      try settings.isSecure
      ? Locked(operators ?? stored.certificate(for: names) { _ in true }) : nil
    server = try await LinuxPlatform().loop.run {
      try HTTPServer(
        on: settings.listen, presenting: first,
        upgrades: Self.upgrades(for: relay, under: access, needsTLS: first != nil)
      ) { await Self.answer($0, for: relay, under: access.withLock { $0 }) }
    }
    stored.save()
    (self.access, self.operators, self.stored) = (access, operators, stored)
    (address, presented) = (server.address, first)
    Task.detached {
      for await name in localNames {
        access.withLock { $0.localName = name }
        try? await self.renew()
      }
    }
    Task.detached {
      while (try? await Task.sleep(for: Self.addressCheck)) != nil { try? await self.renew() }
    }
  }

  package var names: BoxNames { access.withLock { BoxNames($0.settings, localName: $0.localName) } }

  /// All but the address, and whether there is TLS.
  package func apply(_ new: WebSettings, certificate: (any Certificate)?) async throws {
    access.withLock {
      let old = exchange(&$0.settings, with: new)
      ($0.settings.listen, $0.settings.isSecure) = (old.listen, old.isSecure)
    }
    operators = new.certificate ?? certificate
    try renew()
  }

  private func renew() throws(Failure) {
    let all = LinuxPlatform().addresses.filter { !$0.isVirtual }.map(\.host)
    access.withLock { $0.addresses = all }
    guard let presented else { return }
    let inUse = access.withLock { $0.addressesInUse }
    let certificate =
      if let operators { operators } else {
        try stored.certificate(for: names, isWanted: inUse.contains)
      }
    stored.save()
    presented.withLock { $0 = certificate }
  }

  private static func upgrades(for relay: Relay, under access: Locked<WebAccess>, needsTLS: Bool)
    -> HTTPServer.Upgrades
  {
    let platform = LinuxPlatform()
    return HTTPServer.Upgrades(
      refusal: { request in
        guard request.path == "/ws" else { return HTTPResponse(404, "") }
        do throws(Failure) {
          try access.withLock { $0 }.check(request)
          if needsTLS, !request.isOverTLS {
            throw Failure(.tls, "a WebSocket came to ws://, and this port needs wss://")
          }
          return nil
        } catch {
          relay.refused(request.remote, error)
          return HTTPResponse(403, "")
        }
      },
      accept: { socket, request in
        let host = Array((request.host ?? "").lowercased().utf8)
        relay.accept(
          socket, binding: platform.cryptography.sha256(host), doubt: request.doubtOfHost)
      },
      arrived: { local in
        access.withLock {
          $0.addressesInUse =
            $0.addressesInUse.filter { $0 != local.bareHost }.suffix(31) + [local.bareHost]
        }
      },
      handshakeEnded: FailedHandshakes(loop: platform.loop, report: relay.refused).ended)
  }

  private static func answer(_ request: HTTPRequest, for relay: Relay, under access: WebAccess)
    async -> HTTPResponse
  {
    var response: HTTPResponse
    do throws(Failure) {
      try access.check(request)
      guard !request.hasSocketKey else {
        throw Failure(
          .protocolError,
          "a proxy has dropped the Upgrade header of a WebSocket; it must pass on Upgrade and Connection, over HTTP/1.1"
        )
      }
      response = await WebPages.response(to: request, under: access.settings)
    } catch {
      LinuxPlatform().loop.execute { relay.refused(request.remote, error) }
      response = HTTPResponse(403, "Refused: \(error.message).")
    }
    response.headers += [
      ("cache-control", "no-cache"), ("x-content-type-options", "nosniff"),
      ("referrer-policy", "no-referrer"),
    ]
    return response
  }
}
