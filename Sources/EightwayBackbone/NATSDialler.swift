import CEightwayNATS
import Dispatch
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire
import Glibc

/// Connects to the listed servers in turn, and to no others. It blocks its thread.
///
/// The library's own reconnecting is not used, since a stalled handshake would hang it for good.
struct NATSDialler {
  private static let shortTimeout = Interval.seconds(2)
  private static let longTimeout = Limits.roundTrip * 4 + shortTimeout

  private static let tlsFirst =
    "the server answers TLS at once, and not as NATS does; name its client port, and if that has "
    + #"handshake_first, set it to "auto""#

  private let settings: BackboneSettings
  /// The next comes first.
  private var servers: [NATSServer]
  /// Every other round waits long while no server answers, in case they are only far away.
  private var isPatient = false

  init(_ settings: BackboneSettings) {
    (self.settings, servers) = (settings, settings.servers.shuffled())
  }

  /// Tries each server once, starting after the last one used.
  mutating func connect() throws(Failure) -> OpaquePointer? {
    let timeout = exchange(&isPatient, with: false) ? Self.longTimeout : Self.shortTimeout
    var problem = Failure(.unreachable, "no server is listed")
    for server in servers {
      servers.append(servers.removeFirst())
      let start = ContinuousClock.now
      do {
        let connection = try logIn(to: server, within: timeout)
        isPatient = .now - start > .milliseconds(Self.shortTimeout.milliseconds)
        return connection
      } catch { problem = error }
      guard .now - start > .milliseconds(timeout.milliseconds - 100) else { continue }
      isPatient = timeout < Self.longTimeout
      problem = Failure(.timeout, startsWithTLS(server) ? Self.tlsFirst : "no answer in \(timeout)")
    }
    throw problem
  }

  /// Version 0.1 passed a login on as it was written, so that is tried if it is refused decoded.
  private func logIn(to server: NATSServer, within timeout: Interval) throws(Failure)
    -> OpaquePointer?
  {
    let written =
      server.login?.unicodeScalars.split(separator: ":", maxSplits: 1).map { String($0) } ?? []
    // The library puts these into its JSON as they are.
    let decoded = written.map { part in
      part.percentDecoded.unicodeScalars.map {
        $0.isControl || $0 == "\"" || $0 == "\\" ? $0.jsonEscape : String($0)
      }.joined()
    }
    do { return try connect(to: server, as: decoded, within: timeout) } catch {
      guard error.reason == .badKey, decoded != written,
        let connection = try? connect(to: server, as: written, within: timeout)
      else { throw error }
      return connection
    }
  }

  /// Such a server waits for the client, which waits for its greeting.
  private func startsWithTLS(_ server: NATSServer) -> Bool {
    let (loop, answer) = (LinuxPlatform().loop, DispatchSemaphore(value: 0))
    loop.execute {
      let socket = loop.dial(server.address)
      socket.handler = {
        if case .secured = $0 { answer.signal() }
        socket.close()
      }
    }
    return answer.wait(timeout: .now() + .milliseconds(settings.servers.count > 1 ? 200 : 1000))
      == .success
  }

  /// `login` is a user and a password, or a token, or nothing.
  private func connect(to server: NATSServer, as login: [String], within timeout: Interval)
    throws(Failure) -> OpaquePointer?
  {
    var (options, connection): (OpaquePointer?, OpaquePointer?) = (nil, nil)
    try natsOptions_Create(&options).check()
    defer { natsOptions_Destroy(options) }
    try natsOptions_SetURL(options, "nats://\(server.address)").check()
    if login.count == 1 { try natsOptions_SetToken(options, login[0]).check() }
    if login.count == 2 { try natsOptions_SetUserInfo(options, login[0], login[1]).check() }
    if let file = settings.authorityFile {
      try SystemAuthorities.hidden { natsOptions_LoadCATrustedCertificates(options, file.cPath) }
        .check()
      try natsOptions_SetSecure(options, true).check()
    } else if settings.servers.contains(where: \.isSecure) {
      try natsOptions_SetSecure(options, true).check()
    }
    if let file = settings.credentialsFile {
      try natsOptions_SetUserCredentialsFromFiles(options, file.cPath, nil).check()
    }
    // Its pings are off, since they take a server for dead whose answer waits behind data.
    for status in [
      natsOptions_SetName(options, "eightway"), natsOptions_SetPingInterval(options, 0),
      natsOptions_SetAllowReconnect(options, false),
      natsOptions_SetIgnoreDiscoveredServers(options, true),
      natsOptions_SetTimeout(options, timeout.milliseconds),
      natsOptions_SetWriteDeadline(options, (Limits.roundTrip + .seconds(1)).milliseconds),
      natsOptions_UseGlobalMessageDelivery(options, true),
      natsOptions_SetMaxPendingMsgs(options, Int32(NATSConnection.incomingLimit)),
      natsOptions_SetErrorHandler(options, { _, _, _, _ in }, nil),
    ] { try status.check() }
    let start = ContinuousClock.now
    let status = interrupting(after: timeout * 2) { natsConnection_Connect(&connection, options) }
    do { try status.check() } catch {
      guard error.message.contains("unexpected eof"), .now - start > .seconds(2) else {
        throw error
      }
      throw Failure(
        .unreachable,
        "the server gave up on the TLS handshake; for a slow path, raise its tls.timeout")
    }
    return connection
  }

  /// Before 3.11 the library's TLS handshake has no timeout, and only a signal ends its read.
  private func interrupting(after timeout: Interval, _ body: () -> natsStatus) -> natsStatus {
    var (action, signals) = (sigaction(), sigset_t())
    action.__sigaction_handler.sa_handler = { _ in }
    sigaction(SIGURG, &action, nil)
    sigaddset(&signals, SIGURG)

    let thread = Locked<pthread_t?>(pthread_self())
    let timer = DispatchSource.makeTimerSource()
    timer.setEventHandler { thread.withLock { _ = $0.map { pthread_kill($0, SIGURG) } } }
    timer.schedule(deadline: .now() + .milliseconds(Int(timeout.milliseconds)), repeating: 1)
    timer.activate()
    pthread_sigmask(SIG_UNBLOCK, &signals, nil)
    defer {
      thread.withLock { $0 = nil }
      timer.cancel()
      pthread_sigmask(SIG_BLOCK, &signals, nil)
    }
    return body()
  }
}

extension natsStatus {
  /// The library's own detail can quote a URL with its password, so only TLS's is passed on.
  func check() throws(Failure) {
    guard self != NATS_OK else { return }
    let detail = self == NATS_SSL_ERROR ? nats_GetLastError(nil) : nil
    throw Failure(
      self == NATS_CONNECTION_AUTH_FAILED ? .badKey : .unreachable,
      String(cString: detail ?? natsStatus_GetText(self)).printable)
  }
}
