import CEightwaySSL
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
  private static let largestStep = 8 * SharedBuffers.recordSize
  /// The most that one `write` encrypts, once the socket is paced.
  private static let pacedWrite = 4 * largestStep

  var handler: ((SocketEvent) -> Void)?
  private var deadline: (any Alarm)?
  private(set) var remoteAddress = ""
  private(set) var untriedAddresses: [Address] = []
  private var state = State.closed
  private var unsent = Queue<Outbox>()
  private var unsentCount = 0
  private(set) var backlog = 0
  var isStarved: Bool { loop.isStarved }
  /// It grows while the kernel takes all, since what that refuses is this socket's own copy.
  private var step = SharedBuffers.recordSize
  private var isPaced = false
  private var readSize: () -> Int = { .max }
  /// What came while the handshake was on another thread.
  private var early: [UInt8] = []
  private var awaitsGreeting = false
  /// The name to ask for, if it dials as a browser does.
  var site: String?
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
        case .success(let handle):
          if case .connecting(let connector) = state {
            untriedAddresses = connector.untried.map(\.address)
          }
          start(over: TCPStream(handle, loop: loop))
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
    var budget = isPaced ? Self.pacedWrite : .max
    writeUnsent(within: &budget)
    if unsent.isEmpty { write(&outbox, within: &budget) }
    guard !outbox.isEmpty else { return }
    unsentCount += outbox.count
    unsent.append(exchange(&outbox, with: Outbox()))
  }

  var isWritable: Bool { !unsent.isEmpty && backlog == unsentCount }
  var copiedBytes: Int { backlog - unsentCount }

  func pace(readSize: @escaping () -> Int) {
    (isPaced, self.readSize) = (true, readSize)
    tcp?.readSize = readSize
  }

  func setReading(_ isReading: Bool) { tcp?.setReading(isReading) }

  func abort() {
    tcp?.abort()
    close()
  }

  func openDatagrams() -> (any Socket)? {
    guard case .open(let stream as TCPStream, _) = state else { return nil }
    return DTLSSocket(dialling: stream.remote, loop: loop)
  }

  func useSmallPackets() {
    if case .connecting(let connector) = state { connector.usesSmallPackets = true }
  }

  func keepQueueShort() { tcp?.keepQueueShort() }

  func close() {
    deadline.take()?.cancel()
    switch state {
    case .connecting(let connector): connector.cancel()
    case .handshaking(let stream, let engine):
      engine.abandon()
      stream.close()
    case .open(let stream, let engine):
      // The last frame says why, but is not worth a copy of much that comes before it.
      var budget = Self.pacedWrite
      writeUnsent(within: &budget, whileBacklogIsAtMost: Self.largestStep)
      engine.shutDown()
      stream.close()
    case .closed: break
    }
    state = .closed
    handler = nil
    (unsent, unsentCount, backlog) = (Queue(), 0, 0)
  }

  private var tcp: TCPStream? {
    switch state {
    case .handshaking(let stream, _), .open(let stream, _): stream as? TCPStream
    case .connecting, .closed: nil
    }
  }

  private func writeUnsent(within budget: inout Int, whileBacklogIsAtMost limit: Int = 0) {
    while !unsent.isEmpty {
      let before = unsent[0].count
      write(&unsent[0], within: &budget, whileBacklogIsAtMost: limit)
      unsentCount -= before - unsent[0].count
      guard unsent[0].isEmpty else { return }
      unsent.dequeue()
    }
  }

  private func write(
    _ outbox: inout Outbox, within budget: inout Int, whileBacklogIsAtMost limit: Int = 0
  ) {
    guard case .open(let stream, let engine) = state else { return }
    while stream.backlog <= limit, !outbox.isEmpty, budget > 0 {
      let isFull = outbox.count >= step
      budget -= min(outbox.count, step)
      engine.write(&outbox, atMost: step)
      if stream.backlog > 0 {
        step = SharedBuffers.recordSize
      } else if isFull {
        step = min(2 * step, Self.largestStep)
      }
    }
  }

  private func start(over stream: any Carrier) {
    let context = certificate?.context ?? (site == nil ? .client : .browser)
    let engine = TLSEngine(context, over: stream, buffers: loop.buffers)
    if let site, !System.isNumericHost(site) { eightway_ask_for_site(engine.ssl, site) }
    state = .handshaking(stream, engine)
    tcp?.readSize = readSize
    stream.handler = { [self] event in
      switch event {
      case .received(let ciphertext): receive(ciphertext)
      case .closed(let failure): fail(failure)
      case .drained, .secured:
        var budget = isPaced ? 0 : Int.max
        writeUnsent(within: &budget)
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
    switch state {
    case .handshaking where awaitsGreeting:
      awaitsGreeting = ciphertext.last != 10
      if !awaitsGreeting { receive(UnsafeRawBufferPointer(start: nil, count: 0)) }
    case .handshaking(_, let engine) where engine.isOffLoop:
      early += ciphertext
      setReading(false)
    case .handshaking(_, let engine) where certificate != nil:
      engine.handshake(with: [UInt8](ciphertext), off: loop) { [self] result in
        if !early.isEmpty { setReading(true) }
        advance(after: result)
        if !early.isEmpty { exchange(&early, with: []).withUnsafeBytes(receive) }
      }
    case .handshaking(_, let engine):
      if let mistake = Failure(wrongProtocol: ciphertext) {
        return fail(Failure(.unreachable, mistake.message))
      }
      engine.feed(ciphertext)
      advance(after: Result { () throws(Failure) in try engine.handshake() })
    case .open(_, let engine):
      engine.noteUse(atMillisecond: uv_now(loop.raw))
      engine.feed(ciphertext)
      readPlaintext()
    case .connecting, .closed:
      break
    }
  }

  private func advance(after handshake: Result<Bool, Failure>) {
    guard case .handshaking(let stream, let engine) = state else { return }
    switch handshake {
    case .failure(let failure): return fail(failure)
    case .success(false): return
    case .success(true): break
    }
    guard let summary = certificate?.summary ?? engine.remoteCertificate else {
      return fail(Failure(.unreachable, "the relay presented no certificate"))
    }
    state = .open(stream, engine)
    deadline.take()?.cancel()
    handler?(.secured(summary))
    readPlaintext()
  }

  private func readPlaintext() {
    do {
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
