import CEightwayUV
import EightwayPlatform
import EightwayWire

/// A TCP stream and its TLS session, from dialling or accepting to closing.
final class TLSSocket: Socket {
  private enum State {
    case connecting(TCPConnector)
    case handshaking(any Carrier, TLSEngine)
    case open(any Carrier, TLSEngine)
    case closed
  }

  /// For the TLS handshake of a socket that was dialled. A listener sets its own.
  private static let timeout = Interval.seconds(10)

  /// So much is encrypted at a time, and only once the kernel has taken the last. A large message
  /// for many slow readers then stays one copy, and does not become one for each.
  private static let step = 8 * SharedBuffers.recordSize

  var handler: ((SocketEvent) -> Void)?
  private var deadline: (any Alarm)?
  private(set) var remoteAddress = ""
  private var state = State.closed
  private var unsent = Queue<Outbox>()
  private var unsentCount = 0
  private(set) var backlog = 0
  private var awaitsGreeting = false
  private let loop: UVLoop
  private let certificate: ServerCertificate?

  /// With no certificate it is the dialling end.
  init(over carrier: any Carrier, presenting certificate: ServerCertificate?, loop: UVLoop) {
    self.loop = loop
    self.certificate = certificate
    remoteAddress = carrier.remoteAddress
    start(over: carrier)
  }

  init(dialling address: Address, loop: UVLoop, awaitsGreeting: Bool = false) {
    self.awaitsGreeting = awaitsGreeting
    self.loop = loop
    certificate = nil
    remoteAddress = address.description
    state = .connecting(
      TCPConnector(to: address, loop: loop) { [self] result in
        switch result {
        case .failure(let failure): fail(failure)
        case .success(let handle): start(over: TCPStream(handle, loop: loop))
        }
      })
  }

  func write(_ outbox: inout Outbox) {
    guard case .open(let stream, let engine) = state else {
      outbox = Outbox()
      return
    }
    defer { backlog = stream.backlog + unsentCount }
    engine.noteUse(atMillisecond: uv_now(loop.raw))
    while unsent.isEmpty, stream.backlog == 0, !outbox.isEmpty {
      engine.write(&outbox, atMost: Self.step)
    }
    guard !outbox.isEmpty else { return }
    unsentCount += outbox.count
    unsent.append(exchange(&outbox, with: Outbox()))
  }

  func openDatagrams() -> (any Socket)? {
    guard case .open(let stream as TCPStream, _) = state else { return nil }
    return DTLSSocket(dialling: stream.remote, loop: loop)
  }

  func keepQueueShort() {
    if case .open(let stream as TCPStream, _) = state { stream.keepQueueShort() }
  }

  func close() {
    deadline.take()?.cancel()
    switch state {
    case .connecting(let connector): connector.cancel()
    case .handshaking(let stream, _): stream.close()
    case .open(let stream, let engine):
      // The last frame says why, but is not worth a copy of much that comes before it.
      writeUnsent(whileBacklogIsAtMost: Self.step)
      engine.shutDown()
      stream.close()
    case .closed: break
    }
    state = .closed
    handler = nil
    (unsent, unsentCount, backlog) = (Queue(), 0, 0)
  }

  private func writeUnsent(whileBacklogIsAtMost limit: Int) {
    while case .open(let stream, let engine) = state, stream.backlog <= limit, !unsent.isEmpty {
      unsentCount -= min(unsent[0].count, Self.step)
      engine.write(&unsent[0], atMost: Self.step)
      if unsent[0].isEmpty { unsent.dequeue() }
    }
  }

  private func start(over stream: any Carrier) {
    state = .handshaking(
      stream, TLSEngine(certificate?.context ?? .client, over: stream, buffers: loop.buffers))
    stream.handler = { [self] event in
      switch event {
      case .received(let ciphertext): receive(ciphertext)
      case .closed(let failure): fail(failure)
      case .drained, .secured:
        writeUnsent(whileBacklogIsAtMost: 0)
        if case .open(let stream, _) = state { backlog = stream.backlog + unsentCount }
        handler?(event)
      }
    }
    guard certificate == nil else { return }
    deadline = loop.makeAlarm { self.fail(Failure(.unreachable, "no answer in \(Self.timeout)")) }
    deadline?.set(to: loop.now + Self.timeout)
    receive(UnsafeRawBufferPointer(start: nil, count: 0))
  }

  private func receive(_ ciphertext: UnsafeRawBufferPointer) {
    do throws(Failure) {
      switch state {
      case .handshaking where awaitsGreeting:
        awaitsGreeting = ciphertext.last != 10
        return awaitsGreeting ? () : receive(UnsafeRawBufferPointer(start: nil, count: 0))
      case .handshaking(let stream, let engine):
        engine.feed(ciphertext)
        guard try engine.handshake() else { return }
        guard let summary = certificate?.summary ?? engine.remoteCertificate else {
          throw Failure(.unreachable, "the relay presented no certificate")
        }
        state = .open(stream, engine)
        deadline.take()?.cancel()
        handler?(.secured(summary))
      case .open(_, let engine):
        engine.noteUse(atMillisecond: uv_now(loop.raw))
        engine.feed(ciphertext)
      case .connecting, .closed:
        return
      }
      while case .open(_, let engine) = state, let plaintext = try engine.read() {
        handler?(.received(plaintext))
      }
    } catch {
      fail(error)
    }
  }

  private func fail(_ failure: Failure) {
    let handler = handler
    close()
    handler?(.closed(failure))
  }
}
