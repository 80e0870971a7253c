import CEightwayWebSockets
import EightwayPlatform
import EightwayWire

/// A WebSocket as a stream of bytes: where its messages begin and end means nothing.
final class WebSocket: Socket {
  static let step = 64 << 10
  private static let fullPacket = 1000
  /// Every socket is on one loop, and each use ends before the next begins.
  nonisolated(unsafe) private static let buffer = UnsafeMutablePointer<UInt8>.allocate(
    capacity: eightway_lws_headroom + step)

  var handler: ((SocketEvent) -> Void)?
  let remoteAddress: String
  private(set) var backlog = 0
  /// Nil once it has gone.
  private var connection: OpaquePointer?
  private var unsent = Queue<Outbox>()
  private var isClosing = false
  /// Whether the library has been asked for a turn to write. Each `write` asks for one.
  private var isAsking = false

  init(_ connection: OpaquePointer, from remote: Address) {
    (self.connection, remoteAddress) = (connection, remote.description)
  }

  func openDatagrams() -> (any Socket)? { nil }

  func write(_ outbox: inout Outbox) {
    defer { outbox = Outbox() }
    guard let connection, !isClosing else { return }
    backlog += outbox.count
    if !outbox.isEmpty { unsent.append(outbox) }
    isAsking = true
    lws_callback_on_writable(connection)
  }

  var isWritable: Bool { !unsent.isEmpty && !isAsking }

  /// A system call, and encrypting and copying one step.
  var deferredWork: Int { 10_000 + min(backlog, Self.step) }

  func setReading(_ isReading: Bool) {
    guard let connection else { return }
    lws_rx_flow_control(connection, isReading ? 1 : 0)
    // The library looks at what it has buffered only after some event.
    if isReading { lws_callback_on_writable(connection) }
  }

  func abort() {
    (unsent, backlog) = (Queue(), 0)
    close()
  }

  /// The last frame says why, so what is unsent gets a moment to go.
  func close() {
    (handler, isClosing) = (nil, true)
    guard let connection else { return }
    setReading(true)
    lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, 1)
    lws_callback_on_writable(connection)
  }

  /// Makes the one write that libwebsockets allows. Returns false when it is time to close.
  func writeNext() -> Bool {
    isAsking = false
    guard let connection, !unsent.isEmpty else { return !isClosing }
    let start = Self.buffer + eightway_lws_headroom
    var count = 0
    // A script sees nothing of a message until it is whole, so pieces that were paced stay apart.
    while count < Self.fullPacket, !unsent.isEmpty {
      unsent[0].drain(atMost: Self.step - count) { piece in
        UnsafeMutableRawBufferPointer(start: start + count, count: piece.count).copyMemory(
          from: piece)
        count += piece.count
      }
      if unsent[0].count == 0 { unsent.dequeue() }
    }
    backlog -= count
    guard lws_write(connection, start, count, LWS_WRITE_BINARY) >= 0 else { return false }
    if isClosing { lws_callback_on_writable(connection) }
    handler?(.drained)
    return true
  }

  func closed() {
    (connection, unsent, backlog) = (nil, Queue(), 0)
    handler.take()?(.closed(Failure(.unreachable, "the connection was closed")))
  }
}
