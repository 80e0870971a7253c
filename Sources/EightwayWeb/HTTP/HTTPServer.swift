import CEightwayWebSockets
import EightwayLinux
import EightwayPlatform
import EightwayWire

/// libwebsockets on the relay's own loop, for the life of the process. libuv accepts and hands
/// the sockets over, since some builds of libwebsockets cannot listen on IPv6.
final class HTTPServer: @unchecked Sendable {
  typealias Handler = @Sendable (HTTPRequest) async -> HTTPResponse

  /// More are closed as they come.
  private static let connectionLimit: UInt32 = 64
  private static let headerTimeoutSeconds: UInt32 = 5

  private(set) var address: Address
  private let platform = LinuxPlatform()
  private let handler: Handler
  private var host: OpaquePointer?
  private var exchanges: [OpaquePointer: HTTPExchange] = [:]

  /// To be called on the loop. `handler` runs off it.
  init(on address: Address, handler: @escaping Handler) throws(Failure) {
    self.address = address
    self.handler = handler
    let listener = try platform.listen(on: address) { [self] in lws_adopt_socket_vhost(host, $0) }
    self.address = listener.address
    host = makeHost()
    guard host != nil else {
      listener.close()
      throw Failure(.file, "libwebsockets cannot run on libuv; install libwebsockets-evlib-uv")
    }
  }

  /// The library keeps the pointers that it is given, so they are never freed.
  private func makeHost() -> OpaquePointer? {
    lws_set_log_level(0, nil)
    let protocols = UnsafeMutablePointer<lws_protocols>.allocate(capacity: 2)
    protocols.initialize(repeating: lws_protocols(), count: 2)
    protocols[0].name = UnsafePointer(strdup("http"))
    protocols[0].callback = { connection, reason, _, _, _ in
      guard let connection, let server = lws_context_user(lws_get_context(connection)) else {
        return 0
      }
      return Unmanaged<HTTPServer>.fromOpaque(server).takeUnretainedValue().handle(
        reason, on: connection) ? 0 : -1
    }
    let loops = UnsafeMutablePointer<UnsafeMutableRawPointer?>.allocate(capacity: 1)
    loops.initialize(to: platform.rawLoop)

    var info = lws_context_creation_info()
    (info.options, info.foreign_loops) = (eightway_lws_options, loops)
    (info.port, info.protocols) = (CONTEXT_PORT_NO_LISTEN, UnsafePointer(protocols))
    (info.uid, info.gid) = (.init(truncatingIfNeeded: -1), .init(truncatingIfNeeded: -1))
    info.user = Unmanaged.passRetained(self).toOpaque()
    info.fd_limit_per_thread = Self.connectionLimit
    (info.timeout_secs, info.timeout_secs_ah_idle) = (
      Self.headerTimeoutSeconds, Self.headerTimeoutSeconds
    )
    // Browsers send localhost's cookies to every port.
    info.max_http_header_data = 16 << 10
    return lws_create_context(&info).flatMap { lws_create_vhost($0, &info) }
  }

  /// Returns whether to keep the connection.
  private func handle(_ reason: lws_callback_reasons, on connection: OpaquePointer) -> Bool {
    switch reason {
    case LWS_CALLBACK_HTTP:
      guard let exchange = HTTPExchange(on: connection) else {
        lws_return_http_status(connection, HTTP_STATUS_METHOD_NOT_ALLOWED.rawValue, nil)
        return false
      }
      exchanges.updateValue(exchange, forKey: connection)?.closed()
      Task {
        let response = await handler(exchange.request)
        platform.loop.execute { exchange.answer(with: response) }
      }
    case LWS_CALLBACK_HTTP_WRITEABLE: return exchanges[connection]?.writeNext() ?? true
    case LWS_CALLBACK_WSI_DESTROY: exchanges.removeValue(forKey: connection)?.closed()
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE: return false
    default: break
    }
    return true
  }
}
