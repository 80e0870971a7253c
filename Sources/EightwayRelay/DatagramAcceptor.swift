import EightwayPlatform
import EightwayRouter
import EightwayWire

/// Gives the router what comes over DTLS. A session counts for nothing until a probe has tied it
/// to a connection, and only so many may be waiting for that.
final class DatagramAcceptor {
  private let router: Router
  private let loop: any EventLoop
  private let onEvent: () -> Void
  private var untied = BoundedMap<ObjectIdentifier, any Socket>(capacity: 512)

  init(router: Router, loop: any EventLoop, onEvent: @escaping () -> Void) {
    (self.router, self.loop, self.onEvent) = (router, loop, onEvent)
  }

  func accept(_ socket: any Socket) {
    let id = ObjectIdentifier(socket)
    untied.insert(socket, for: id)?.close()
    var owner: Connection?
    socket.handler = { [self] event in
      if case .closed = event { untied.remove(id) }
      guard case .received(let bytes) = event else { return }
      let wasTied = owner != nil
      owner = router.receive(datagram: bytes, over: socket, on: owner, now: loop.now)
      if !wasTied, owner != nil { untied.remove(id) }
      onEvent()
    }
  }
}
