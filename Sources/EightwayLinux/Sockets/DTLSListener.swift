import EightwayPlatform
import EightwayWire

/// One UDP port, with a DTLS session for each address that has returned a cookie.
final class DTLSListener: Listener {
  let address: Address
  private let port: UDPPort
  private var sessions: [SocketAddress: DTLSSocket] = [:]
  /// It answers every stranger, and becomes the session of the first who returns a cookie.
  private var doorman: (socket: DTLSSocket, context: TLSContext)?

  init(
    on address: Address, loop: UVLoop, context: @escaping () -> TLSContext,
    accept: @escaping (any Socket) -> Void
  ) throws(Failure) {
    guard let local = SocketAddress(numeric: address) else {
      throw Failure(.invalid, "\(address) is not numeric")
    }
    self.address = address
    port = try UDPPort(local, isListening: true, loop: loop)
    port.onDatagram = { [self] bytes, path in
      if let session = sessions[path.remote] { return session.receive(bytes) }
      let context = context()
      let socket = doorman?.context === context ? doorman?.socket : nil
      greet(
        socket ?? DTLSSocket(context, along: path, over: port, loop: loop), with: bytes,
        along: path, context, accept)
    }
  }

  func close() {
    for session in sessions.values { session.close() }
    port.close()
  }

  private func greet(
    _ socket: DTLSSocket, with bytes: UnsafeRawBufferPointer, along path: UDPPort.Path,
    _ context: TLSContext,
    _ accept: (any Socket) -> Void
  ) {
    (socket.path, doorman) = (path, (socket, context))
    guard socket.isGreeted(by: bytes) else { return }
    doorman = nil
    accept(socket)
    sessions[path.remote] = socket
    socket.onClose = { [self] in sessions[path.remote] = nil }
    socket.start()
  }
}
