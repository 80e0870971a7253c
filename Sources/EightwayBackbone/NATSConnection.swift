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
    var lastHeard = Instant.zero
    var isClosed = false
  }

  private static let outgoingLimit = 32 << 20
  static let incomingLimit = 2048
  private static let pingInterval = Interval.milliseconds(750)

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
    _ settings: BackboneSettings, subjects: [String], inbox: String, loop: any EventLoop,
    onState: @escaping (State) -> Void, onMessage: @escaping ([UInt8]) -> Void
  ) {
    (self.settings, self.loop, self.onState, self.onMessage) = (settings, loop, onState, onMessage)
    startThread { [self] in run(subjects, inbox: inbox) }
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

  /// Keeps a connection until it is closed.
  private func run(_ subjects: [String], inbox: String) {
    var (dialler, losses) = (NATSDialler(settings), RepeatedLosses())
    while !mail.withLock({ $0.isClosed }) {
      var start: Instant?
      do throws(Failure) {
        let connection = try dialler.connect()
        defer { natsConnection_Destroy(connection) }
        start = loop.now
        try serve(subjects + [inbox], inbox: inbox, on: connection)
      } catch {
        let cause = start.flatMap { losses.add(error, after: loop.now - $0) }
        report(.down(cause ?? error.message))
      }
      // After a steady connection the next server is tried at once, before any link times out.
      if start.map({ loop.now - $0 < .seconds(1) }) != false { usleep(500_000) }
    }
  }

  /// Returns once it is closed, and throws once the server is lost.
  private func serve(_ subjects: [String], inbox: String, on connection: OpaquePointer?)
    throws(Failure)
  {
    _ = takeOutgoing()
    var subscriptions: [OpaquePointer?] = []
    defer { subscriptions.forEach(natsSubscription_Destroy) }
    for subject in subjects { subscriptions.append(try subscribe(to: subject, on: connection)) }
    // A server says that a subject is forbidden only once it has been used.
    for subject in subjects { natsConnection_Publish(connection, subject, nil, 0) }
    var lastPing = loop.now
    natsConnection_FlushTimeout(connection, (Limits.roundTrip * 2).milliseconds)
    // If there is another server, a dead one must be left within the 4 s that a link may be silent.
    let timeout =
      Self.pingInterval * (settings.servers.count > 1 ? 3 : 8)
      + min(loop.now - lastPing, Limits.roundTrip) * 4
    mail.withLock { $0.lastHeard = loop.now }

    while true {
      try checkHealth(of: connection)
      let (now, lastHeard) = (loop.now, mail.withLock { $0.lastHeard })
      guard now < lastHeard + timeout else { throw Failure(.timeout, "the server went silent") }
      // Anything that arrives is a sign of life, so a ping is needed only when nothing does.
      if now >= max(lastHeard, lastPing) + Self.pingInterval {
        natsConnection_Publish(connection, inbox, nil, 0)
        lastPing = now
      }
      report(.up(messageBytes: Int(natsConnection_GetMaxPayload(connection))))

      _ = doorbell.wait(timeout: .now() + .milliseconds(200))
      let (messages, isClosed) = takeOutgoing()
      for (subject, bytes) in messages {
        let status = natsConnection_Publish(connection, subject, bytes, Int32(bytes.count))
        // A tunnel that was opened on another server may cut its messages for a higher limit.
        if status != NATS_MAX_PAYLOAD { try status.check() }
      }
      if isClosed { return }
    }
  }

  private func checkHealth(of connection: OpaquePointer?) throws(Failure) {
    var last: UnsafePointer<CChar>?
    let isForbidden = natsConnection_GetLastError(connection, &last) == NATS_NOT_PERMITTED
    guard isForbidden || natsConnection_Status(connection) != NATS_CONN_STATUS_CONNECTED else {
      return
    }
    let cause = last.map { String(cString: $0).printable } ?? ""
    throw Failure(.unreachable, cause.isEmpty ? "the connection was lost" : cause)
  }

  private func subscribe(to subject: String, on connection: OpaquePointer?) throws(Failure)
    -> OpaquePointer?
  {
    var subscription: OpaquePointer?
    // The library may call back until it says that it has finished.
    let context = Unmanaged.passRetained(self).toOpaque()
    try natsConnection_Subscribe(
      &subscription, connection, subject,
      { _, _, message, context in
        defer { natsMsg_Destroy(message) }
        let bytes = UnsafeRawBufferPointer(
          start: natsMsg_GetData(message), count: Int(natsMsg_GetDataLength(message)))
        context.map {
          Unmanaged<NATSConnection>.fromOpaque($0).takeUnretainedValue().arrived(bytes)
        }
      }, context
    ).check()
    natsSubscription_SetOnCompleteCB(
      subscription, { $0.map { Unmanaged<NATSConnection>.fromOpaque($0).release() } }, context)
    return subscription
  }

  private func arrived(_ bytes: UnsafeRawBufferPointer) {
    let isFirst = mail.withLock { mail in
      mail.lastHeard = loop.now
      guard !bytes.isEmpty, mail.incoming.count < Self.incomingLimit,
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
}
