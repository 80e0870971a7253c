import CEightwayWebSockets
import EightwayPlatform
import EightwayWire

/// A WebSocket as a stream of bytes: where its messages begin and end means nothing.
final class WebSocket: Socket {
  static let step = 64 << 10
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

  init(_ connection: OpaquePointer, from remote: Address) {
    (self.connection, remoteAddress) = (connection, remote.description)
  }

  func openDatagrams() -> (any Socket)? { nil }

  func write(_ outbox: inout Outbox) {
    defer { outbox = Outbox() }
    guard let connection, !isClosing else { return }
    backlog += outbox.count
    unsent.append(outbox)
    lws_callback_on_writable(connection)
  }

  /// The last frame says why, so what is unsent gets a moment to go.
  func close() {
    (handler, isClosing) = (nil, true)
    guard let connection else { return }
    lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, 1)
    lws_callback_on_writable(connection)
  }

  /// Makes the one write that libwebsockets allows. Returns false when it is time to close.
  func writeNext() -> Bool {
    guard let connection, !unsent.isEmpty else { return !isClosing }
    let start = Self.buffer + eightway_lws_headroom
    var count = 0
    while count < Self.step, !unsent.isEmpty {
      unsent[0].drain(atMost: Self.step - count) { piece in
        UnsafeMutableRawBufferPointer(start: start + count, count: piece.count).copyMemory(
          from: piece)
        count += piece.count
      }
      if unsent[0].count == 0 { unsent.dequeue() }
    }
    backlog -= count
    guard lws_write(connection, start, count, LWS_WRITE_BINARY) >= 0 else { return false }
    if !unsent.isEmpty || isClosing { lws_callback_on_writable(connection) }
    handler?(.drained)
    return true
  }

  func closed() {
    (connection, unsent, backlog) = (nil, Queue(), 0)
    handler.take()?(.closed(Failure(.unreachable, "the connection was closed")))
  }
}
