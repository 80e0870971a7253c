import CEightwayNATS
import Dispatch
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire
import Glibc

/// libnats blocks on names, handshakes and full sockets, so it is called only from a thread of its
/// own. What waits either way is bounded, and the rest is dropped for the tunnels to send again.
final class NATSConnection: @unchecked Sendable {
  enum State: Equatable {
    case up(messageBytes: Int)
    case down(String)

    var problem: String? { if case .down(let cause) = self { cause } else { nil } }

  }

  private struct Mail {
    var outgoing: [(subject: String, bytes: [UInt8])] = []
    var outgoingBytes = 0
    var incoming: [[UInt8]] = []
    var isClosed = false
  }

  private static let outgoingLimit = 32 << 20
  private static let incomingLimit = 2048

  private let settings: BackboneSettings
  private let loop: any EventLoop
  private let onState: (State) -> Void
  private let onMessage: ([UInt8]) -> Void
  private let mail = Locked(Mail())
  private let doorbell = DispatchSemaphore(value: 0)
  /// Touched only by the thread.
  private var reported: State?

  /// Both handlers are called on the loop.
  init(
    _ settings: BackboneSettings, subjects: [String], loop: any EventLoop,
    onState: @escaping (State) -> Void, onMessage: @escaping ([UInt8]) -> Void
  ) {
    (self.settings, self.loop, self.onState, self.onMessage) = (settings, loop, onState, onMessage)
    startThread { [self] in
      while !mail.withLock({ $0.isClosed }) {
        do throws(Failure) { try serve(subjects) } catch { report(.down(error.message)) }
        usleep(1_000_000)
      }
    }
  }

  func publish(_ bytes: [UInt8], to subject: String) {
    let isFirst = mail.withLock { mail in
      guard mail.outgoingBytes < Self.outgoingLimit else { return false }
      mail.outgoing.append((subject, bytes))
      mail.outgoingBytes += 128 + bytes.count
      return mail.outgoing.count == 1
    }
    if isFirst { doorbell.signal() }
  }

  /// What has been published still goes, if it can.
  func close() {
    mail.withLock { $0.isClosed = true }
    doorbell.signal()
  }

  /// Returns once it is closed, and throws once the library has given up.
  private func serve(_ subjects: [String]) throws(Failure) {
    _ = takeOutgoing()
    let connection = try connect()
    defer { natsConnection_Destroy(connection) }
    var subscriptions: [OpaquePointer?] = []
    defer { subscriptions.forEach(natsSubscription_Destroy) }
    for subject in subjects { subscriptions.append(try subscribe(to: subject, on: connection)) }
    // A server says that a subject is forbidden only once it has been used.
    for subject in subjects { natsConnection_Publish(connection, subject, nil, 0) }
    natsConnection_FlushTimeout(connection, 2000)

    while true {
      let status = natsConnection_Status(connection)
      var last: UnsafePointer<CChar>?
      let isForbidden = natsConnection_GetLastError(connection, &last) == NATS_NOT_PERMITTED
      if status == NATS_CONN_STATUS_CLOSED || isForbidden {
        throw Failure(
          .unreachable, last.map { String(cString: $0).printable } ?? "the connection was closed")
      }
      report(
        status == NATS_CONN_STATUS_CONNECTED
          ? .up(messageBytes: Int(natsConnection_GetMaxPayload(connection)))
          : .down("the connection was lost"))

      _ = doorbell.wait(timeout: .now() + .milliseconds(200))
      let (messages, isClosed) = takeOutgoing()
      for (subject, bytes) in messages
      where natsConnection_Status(connection) == NATS_CONN_STATUS_CONNECTED {
        natsConnection_Publish(connection, subject, bytes, Int32(bytes.count))
      }
      if isClosed { return }
    }
  }

  private func connect() throws(Failure) -> OpaquePointer? {
    var (options, connection): (OpaquePointer?, OpaquePointer?) = (nil, nil)
    try check(natsOptions_Create(&options))
    defer { natsOptions_Destroy(options) }
    var servers = settings.servers.map { UnsafePointer(strdup($0)) }
    defer { for server in servers { free(UnsafeMutablePointer(mutating: server)) } }
    try check(natsOptions_SetServers(options, &servers, Int32(servers.count)))
    if settings.authorityFile != nil || settings.servers.contains(where: { $0.hasPrefix("tls:") }) {
      try check(natsOptions_SetSecure(options, true))
    }
    if let file = settings.authorityFile {
      try check(natsOptions_LoadCATrustedCertificates(options, file))
    }
    if let file = settings.credentialsFile {
      try check(natsOptions_SetUserCredentialsFromFiles(options, file, nil))
    }
    // A dead server must be left within the 4 s that a link may be silent.
    for status in [
      natsOptions_SetName(options, "eightway"), natsOptions_SetPingInterval(options, 750),
      natsOptions_SetMaxPingsOut(options, 2),
      natsOptions_SetMaxReconnect(options, 20), natsOptions_SetReconnectWait(options, 250),
      natsOptions_SetWriteDeadline(options, 2000),
      natsOptions_UseGlobalMessageDelivery(options, true),
      natsOptions_SetMaxPendingMsgs(options, Int32(Self.incomingLimit)),
      natsOptions_SetErrorHandler(options, { _, _, _, _ in }, nil),
    ] { try check(status) }
    try check(natsConnection_Connect(&connection, options))
    return connection
  }

  private func subscribe(to subject: String, on connection: OpaquePointer?) throws(Failure)
    -> OpaquePointer?
  {
    var subscription: OpaquePointer?
    // The library may call back until it says that it has finished.
    let context = Unmanaged.passRetained(self).toOpaque()
    try check(
      natsConnection_Subscribe(
        &subscription, connection, subject,
        { _, _, message, context in
          defer { natsMsg_Destroy(message) }
          let bytes = UnsafeRawBufferPointer(
            start: natsMsg_GetData(message), count: Int(natsMsg_GetDataLength(message)))
          context.map {
            Unmanaged<NATSConnection>.fromOpaque($0).takeUnretainedValue().arrived(bytes)
          }
        }, context))
    natsSubscription_SetOnCompleteCB(
      subscription, { $0.map { Unmanaged<NATSConnection>.fromOpaque($0).release() } }, context)
    return subscription
  }

  private func arrived(_ bytes: UnsafeRawBufferPointer) {
    let isFirst = mail.withLock { mail in
      guard mail.incoming.count < Self.incomingLimit,
        bytes.count <= Limits.segmentBytes + Envelope.headerBytes
      else { return false }
      mail.incoming.append(Array(bytes))
      return mail.incoming.count == 1
    }
    if isFirst {
      loop.execute { [self] in mail.withLock { exchange(&$0.incoming, with: []) }.forEach(onMessage)
      }
    }
  }

  private func takeOutgoing() -> ([(subject: String, bytes: [UInt8])], isClosed: Bool) {
    mail.withLock { mail in
      mail.outgoingBytes = 0
      return (exchange(&mail.outgoing, with: []), mail.isClosed)
    }
  }

  private func report(_ state: State) {
    if exchange(&reported, with: state) != state { loop.execute { [self] in onState(state) } }
  }

  /// The library's own detail can quote a URL with its password, so only TLS's is passed on.
  private func check(_ status: natsStatus) throws(Failure) {
    guard status != NATS_OK else { return }
    let detail = status == NATS_SSL_ERROR ? nats_GetLastError(nil) : nil
    throw Failure(.unreachable, String(cString: detail ?? natsStatus_GetText(status)).printable)
  }
}
