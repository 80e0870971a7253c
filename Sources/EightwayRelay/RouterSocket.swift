import EightwayPlatform
import EightwayRouter
import EightwayWire

extension Router {
  /// Has the router handle what happens on `socket`.
  func serve(
    _ connection: Connection, on socket: any Socket, loop: any EventLoop,
    onEvent: @escaping () -> Void
  ) {
    socket.handler = { [self] event in
      switch event {
      case .received(let bytes): receive(bytes, on: connection, now: loop.now)
      case .drained: drained(connection, now: loop.now)
      case .closed(let failure): closed(connection, because: failure, now: loop.now)
      case .secured: break
      }
      onEvent()
    }
  }
}
