import CEightwayWebSockets
import EightwayLinux
import EightwayPlatform
import EightwayWire

/// libwebsockets on the relay's own loop, for the life of the process. libuv accepts and hands
/// the sockets over, since some builds of libwebsockets cannot listen on IPv6.
final class HTTPServer: @unchecked Sendable {
  typealias Handler = @Sendable (HTTPRequest) async -> HTTPResponse

  /// What a server that takes WebSockets does with them. All are called on the loop.
  struct Upgrades {
    let refusal: (HTTPRequest) -> HTTPResponse?
    let accept: (WebSocket, HTTPRequest) -> Void
    /// Called with the address of this machine that each new connection has come to.
    let arrived: (Address) -> Void
    /// Called when a TLS handshake has succeeded, or its connection has ended without that.
    let handshakeEnded: (Address, TLSProgress) -> Void
  }

  private struct Visitor {
    let connection: OpaquePointer
    let remote: Address
    let local: Address
    var exchange: HTTPExchange?
    var upgrade: HTTPRequest?
    var tls = TLSProgress.notBegun
  }

  /// Three of the longest round trips, for TLS and the request.
  private static let headerTimeoutSeconds: UInt32 = 10

  private(set) var address: Address
  private let platform = LinuxPlatform()
  private let handler: Handler
  private let upgrades: Upgrades?
  private var host: OpaquePointer?
  private var tlsContext: UnsafeMutableRawPointer?
  /// The connections that are not WebSockets. When it is full the oldest makes way.
  private var visitors: BoundedMap<OpaquePointer, Visitor>
  /// The ends of the socket that the library is adopting. It may start on TLS before it returns.
  private var arrival: (remote: Address, local: Address)?
  private var evicted: Visitor?
  private var sockets: [OpaquePointer: WebSocket] = [:]

  /// To be called on the loop. `handler` runs off it.
  init(
    on address: Address, presenting certificate: Locked<any Certificate>? = nil,
    upgrades: Upgrades? = nil, handler: @escaping Handler
  ) throws(Failure) {
    (self.address, self.upgrades, self.handler) = (address, upgrades, handler)
    visitors = BoundedMap(capacity: upgrades == nil ? 64 : 2048)
    let listener = try platform.listen(on: address, adopt: adopt)
    self.address = listener.address
    host = makeHost(isSecure: certificate != nil)
    guard host != nil, certificate == nil || tlsContext != nil else {
      listener.close()
      throw Failure(.file, "libwebsockets cannot run on libuv; install libwebsockets-evlib-uv")
    }
    if let certificate, let tlsContext { platform.present(in: tlsContext, certificate) }
  }

  private func adopt(_ file: Int32, from remote: Address, at local: Address) {
    upgrades?.arrived(local)
    arrival = (remote, local)
    lws_adopt_socket_vhost(host, file)
    arrival = nil
    guard let oldest = evicted.take() else { return }
    oldest.exchange?.closed()
    lws_set_timeout(oldest.connection, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC)
  }

  /// The library keeps the pointers that it is given, so they are never freed.
  private func makeHost(isSecure: Bool) -> OpaquePointer? {
    lws_set_log_level(0, nil)
    let protocols = UnsafeMutablePointer<lws_protocols>.allocate(capacity: 3)
    protocols.initialize(repeating: lws_protocols(), count: 3)
    for (index, name) in ["http", "eightway"].enumerated() {
      (protocols[index].name, protocols[index].rx_buffer_size) = (
        UnsafePointer(strdup(name)), 16 << 10
      )
      protocols[index].tx_packet_size = 2 * WebSocket.step
      protocols[index].callback = { connection, reason, user, bytes, count in
        guard let connection, let pointer = lws_context_user(lws_get_context(connection)) else {
          return 0
        }
        let server = Unmanaged<HTTPServer>.fromOpaque(pointer).takeUnretainedValue()
        if reason == LWS_CALLBACK_OPENSSL_LOAD_EXTRA_SERVER_VERIFY_CERTS {
          server.tlsContext = user
        }
        return server.handle(reason, on: connection, bytes, count) ? 0 : -1
      }
    }
    let loops = UnsafeMutablePointer<UnsafeMutableRawPointer?>.allocate(capacity: 1)
    loops.initialize(to: platform.rawLoop)

    var info = lws_context_creation_info()
    (info.options, info.foreign_loops) = (
      eightway_lws_options | (isSecure ? eightway_lws_tls_options : 0), loops
    )
    (info.port, info.protocols) = (
      isSecure ? CONTEXT_PORT_NO_LISTEN_SERVER : CONTEXT_PORT_NO_LISTEN, UnsafePointer(protocols)
    )
    (info.uid, info.gid) = (.init(truncatingIfNeeded: -1), .init(truncatingIfNeeded: -1))
    (info.user, info.alpn) = (
      Unmanaged.passRetained(self).toOpaque(), UnsafePointer(strdup("http/1.1"))
    )
    // With 0 it has a table as large as the process's limit, which spares it a search for each event.
    info.fd_limit_per_thread =
      upgrades == nil ? 256 : ProcessUsage().fileLimit > 1 << 21 ? 32_768 : 0
    (info.timeout_secs, info.timeout_secs_ah_idle) = (
      Self.headerTimeoutSeconds, Self.headerTimeoutSeconds
    )
    info.ssl_info_event_mask = TLSProgress.events
    // Browsers send localhost's cookies to every port.
    info.max_http_header_data = 16 << 10
    return lws_create_context(&info).flatMap { lws_create_vhost($0, &info) }
  }

  /// Returns whether to keep the connection.
  private func handle(
    _ reason: lws_callback_reasons, on connection: OpaquePointer, _ bytes: UnsafeMutableRawPointer?,
    _ count: Int
  ) -> Bool {
    switch reason {
    case LWS_CALLBACK_WSI_CREATE:
      guard let (remote, local) = arrival.take() else { break }
      evicted = visitors.insert(
        Visitor(connection: connection, remote: remote, local: local), for: connection)
    case LWS_CALLBACK_SSL_INFO:
      guard var visitor = visitors[connection], visitor.tls != .done, let bytes else { break }
      visitor.tls.advance(by: bytes.load(as: lws_ssl_info.self))
      visitors.insert(visitor, for: connection)
      if visitor.tls == .done { upgrades?.handshakeEnded(visitor.remote, .done) }
    case LWS_CALLBACK_HTTP: return serve(connection)
    case LWS_CALLBACK_HTTP_WRITEABLE: return visitors[connection]?.exchange?.writeNext() ?? true
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
      return bytes.map { String(cString: $0.assumingMemoryBound(to: CChar.self)).lowercased() }
        == "websocket" && mayUpgrade(connection)
    case LWS_CALLBACK_ESTABLISHED:
      guard let visitor = visitors.remove(connection), let request = visitor.upgrade else {
        return false
      }
      let socket = WebSocket(connection, from: visitor.remote)
      sockets[connection] = socket
      upgrades?.accept(socket, request)
    case LWS_CALLBACK_RECEIVE:
      sockets[connection]?.handler?(.received(UnsafeRawBufferPointer(start: bytes, count: count)))
    case LWS_CALLBACK_SERVER_WRITEABLE: return sockets[connection]?.writeNext() ?? true
    case LWS_CALLBACK_CLOSED, LWS_CALLBACK_WSI_DESTROY:
      if let visitor = visitors.remove(connection) {
        visitor.exchange?.closed()
        if visitor.tls != .done { upgrades?.handshakeEnded(visitor.remote, visitor.tls) }
      }
      sockets.removeValue(forKey: connection)?.closed()
    default: break
    }
    return true
  }

  private func serve(_ connection: OpaquePointer) -> Bool {
    guard var visitor = visitors[connection] else { return false }
    guard let request = HTTPRequest(on: connection, from: visitor.remote, at: visitor.local) else {
      lws_return_http_status(connection, HTTP_STATUS_METHOD_NOT_ALLOWED.rawValue, nil)
      return false
    }
    // The library spins for ever on the body of a request that follows another on its connection.
    guard !request.hasBody else {
      lws_return_http_status(connection, HTTP_STATUS_BAD_REQUEST.rawValue, nil)
      return false
    }
    // The join page is many small modules, each of which would otherwise cost a TLS handshake.
    let exchange = HTTPExchange(request, on: connection, keepsAlive: upgrades != nil)
    visitor.exchange?.closed()
    visitor.exchange = exchange
    visitors.insert(visitor, for: connection)
    Task {
      let response = await handler(request)
      platform.loop.execute { exchange.answer(with: response) }
    }
    return true
  }

  private func mayUpgrade(_ connection: OpaquePointer) -> Bool {
    guard let upgrades, var visitor = visitors[connection],
      let request = HTTPRequest(on: connection, from: visitor.remote, at: visitor.local),
      !request.isHead, !request.hasBody
    else { return false }
    if let refusal = upgrades.refusal(request) {
      lws_return_http_status(connection, UInt32(refusal.status), nil)
      return false
    }
    visitor.upgrade = request
    visitors.insert(visitor, for: connection)
    return true
  }
}
