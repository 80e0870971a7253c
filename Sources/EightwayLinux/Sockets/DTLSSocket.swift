import CEightwaySSL
import EightwayPlatform
import EightwayWire

/// One DTLS session. UDP never says that the other end has gone, so silence ends it.
final class DTLSSocket: SSLSession, Socket {
  private static let handshakeTimeout = Limits.roundTrip * 3 + .seconds(1)
  private static let idleTimeout = Interval.seconds(10)
  private static let cookieKey = {
    var random = SystemRandomNumberGenerator()
    return random.bytes(32)
  }()

  var handler: ((SocketEvent) -> Void)?
  var onClose: (() -> Void)?
  var path: UDPPort.Path
  private let port: UDPPort
  private let loop: UVLoop
  private var alarm: (any Alarm)?
  private var deadline = Instant.never
  private var isSecured = false
  private let isListening: Bool
  /// What came while the handshake was on another thread.
  private var early: [[UInt8]] = []

  init(_ context: TLSContext, along path: UDPPort.Path, over port: UDPPort, loop: UVLoop) {
    (self.path, self.port, self.loop) = (path, port, loop)
    isListening = context.isServer
    super.init(context)
    eightway_set_datagram_size(ssl, 1232)
  }

  convenience init?(dialling remote: SocketAddress, loop: UVLoop) {
    // Not connected, since a relay of 0.1 with several addresses may answer from another of them.
    let any = Address(host: remote.isIPv4 ? "0.0.0.0" : "::", port: 0)
    guard let local = SocketAddress(numeric: any),
      let port = try? UDPPort(local, isListening: false, loop: loop)
    else { return nil }
    self.init(.datagramClient, along: .init(remote: remote), over: port, loop: loop)
    port.onDatagram = { [self] bytes, _ in receive(bytes) }
    onClose = port.close
    start()
  }

  /// A cookie is tied to the address that it was sent to, so the listener keeps no state, and
  /// answers a forged address with less than it was sent.
  static func useCookies(in context: OpaquePointer) {
    SSL_CTX_set_cookie_generate_cb(context) { ssl, target, length in
      let cookie = DTLSSocket.cookie(for: ssl)
      target?.update(from: cookie, count: cookie.count)
      length?.pointee = UInt32(cookie.count)
      return 1
    }
    SSL_CTX_set_cookie_verify_cb(context) { ssl, given, length in
      DTLSSocket.cookie(for: ssl).matchesSecret(
        Array(UnsafeBufferPointer(start: given, count: Int(length)))) ? 1 : 0
    }
  }

  var remoteAddress: String { path.remote.address.description }
  var backlog: Int { 0 }

  func openDatagrams() -> (any Socket)? { nil }

  /// For a listener: answers a hello that has no cookie, and returns true for one that has.
  func isGreeted(by datagram: UnsafeRawBufferPointer) -> Bool {
    let address = allocated(BIO_ADDR_new())
    defer {
      BIO_ADDR_free(address)
      ERR_clear_error()
    }
    feed(datagram)
    return DTLSv1_listen(ssl, address) > 0
  }

  func start() {
    deadline = loop.now + Self.handshakeTimeout
    alarm = loop.makeAlarm(tick)
    alarm?.set(to: loop.now + .milliseconds(250))
    receive(UnsafeRawBufferPointer(start: nil, count: 0))
  }

  func receive(_ datagram: UnsafeRawBufferPointer) {
    guard !isOffLoop else { return early.count < 8 ? early.append([UInt8](datagram)) : () }
    guard isSecured || !isListening else {
      return handshake(with: [UInt8](datagram), off: loop) { [self] result in
        read(after: result)
        for datagram in exchange(&early, with: []) { datagram.withUnsafeBytes(receive) }
      }
    }
    feed(datagram)
    read(after: Result { () throws(Failure) in isSecured ? true : try handshake() })
  }

  func write(_ outbox: inout Outbox) {
    let record = loop.buffers.record
    var count = 0
    outbox.drain { piece in
      record.copy(piece[...], to: count)
      count += piece.count
    }
    if isSecured, alarm != nil, SSL_write(ssl, record.baseAddress, Int32(count)) <= 0 {
      ERR_clear_error()
    }
  }

  func close() {
    if isSecured, alarm != nil, SSL_shutdown(ssl) < 0 { ERR_clear_error() }
    abandon()
    handler = nil
    alarm.take()?.cancel()
    onClose.take()?()
  }

  override func put(_ ciphertext: UnsafeRawBufferPointer) { port.send(ciphertext, along: path) }

  private func read(after handshake: Result<Bool, Failure>) {
    defer { feed(UnsafeRawBufferPointer(start: nil, count: 0)) }
    do {
      guard try handshake.get() else { return }
      if !exchange(&isSecured, with: true), let certificate = remoteCertificate {
        handler?(.secured(certificate))
      }
      let plain = loop.buffers.plainIn
      while alarm != nil {
        let count = SSL_read(ssl, plain.baseAddress, Int32(plain.count))
        guard count > 0 else { return try check(count) }
        deadline = loop.now + Self.idleTimeout
        handler?(.received(UnsafeRawBufferPointer(rebasing: plain[..<Int(count)])))
      }
    } catch { fail(error) }
  }

  private func tick() {
    guard loop.now < deadline else { return fail(Failure(.timeout, "no datagram has come")) }
    if !isSecured, !isOffLoop, eightway_dtls_resend(ssl) < 0 { ERR_clear_error() }
    alarm?.set(to: isSecured ? deadline : loop.now + .milliseconds(250))
  }

  private func fail(_ failure: Failure) {
    let handler = handler
    close()
    handler?(.closed(failure))
  }

  private static func cookie(for ssl: OpaquePointer?) -> [UInt8] {
    let socket = unwrap(BIO_get_data(SSL_get_rbio(ssl)), as: DTLSSocket.self)
    return Array(
      OpenSSLCryptography().hmacSHA256(Array(socket.remoteAddress.utf8), key: cookieKey)[..<16])
  }
}
