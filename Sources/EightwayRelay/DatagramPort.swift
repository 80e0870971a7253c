import EightwayPlatform
import EightwayRouter
import EightwayWire

/// Gives the router what comes over DTLS. A session counts for nothing until a probe has tied it
/// to a connection, and only so many may be waiting for that.
final class DatagramPort {
  /// Why it is not listening.
  private(set) var problem: String?

  private let address: Address
  private let certificate: () -> any Certificate
  private let router: Router
  private let loop: any EventLoop
  private let log: RelayLog
  private let onEvent: () -> Void
  private var listener: (any Listener)?
  private var retry: (any Alarm)?
  private var untied = BoundedMap<ObjectIdentifier, any Socket>(capacity: 512)

  init(
    on address: Address, presenting certificate: @escaping () -> any Certificate, router: Router,
    loop: any EventLoop, log: RelayLog, onEvent: @escaping () -> Void
  ) {
    (self.address, self.certificate, self.router) = (address, certificate, router)
    (self.loop, self.log, self.onEvent) = (loop, log, onEvent)
    listen()
  }

  func close() {
    listener.take()?.close()
    retry.take()?.cancel()
  }

  /// Whatever has the port may let go of it.
  private func listen() {
    do {
      listener = try loop.listenForDatagrams(on: address, presenting: certificate, accept: accept)
      if problem.take() != nil { log.write(.info, "unreliable messages can use UDP now") }
    } catch {
      let line = "unreliable messages will go over TCP: \(error)"
      if exchange(&problem, with: line) != line { log.write(.warning, line) }
      retry = retry ?? loop.makeAlarm(listen)
      retry?.set(to: loop.now + .seconds(2))
    }
  }

  private func accept(_ socket: any Socket) {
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
