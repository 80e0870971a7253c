import EightwayLinux
import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// One short visit to a listener, over TLS. It belongs to the loop's thread.
final class Probe<Answer: Sendable>: @unchecked Sendable {
  private static var timeout: Interval { .seconds(8) }

  private var sockets: [any Socket] = []
  private var alarm: (any Alarm)?
  private var waiter: CheckedContinuation<Result<Answer, Failure>, Never>?

  /// `handle` gets all but `closed`, and calls `finish` once it has the answer.
  static func dial(
    _ address: Address, site: String? = nil,
    _ handle: @escaping @Sendable (Probe, any Socket, SocketEvent) -> Void
  ) async -> Result<Answer, Failure> {
    let (probe, loop) = (Probe(), LinuxPlatform().loop)
    return await withCheckedContinuation { waiter in
      loop.execute {
        probe.waiter = waiter
        probe.alarm = loop.makeAlarm {
          probe.finish(.failure(Failure(.timeout, "no answer in \(timeout)")))
        }
        probe.alarm?.set(to: loop.now + timeout)
        let socket = site.map { LinuxPlatform().dial(address, forSite: $0) } ?? loop.dial(address)
        probe.watch(socket) { handle(probe, socket, $0) }
      }
    }
  }

  func watch(_ socket: any Socket, _ handle: @escaping (SocketEvent) -> Void) {
    sockets.append(socket)
    socket.handler = { [self] event in
      if case .closed(let failure) = event { finish(.failure(failure)) } else { handle(event) }
    }
  }

  func finish(_ result: Result<Answer, Failure>) {
    for socket in exchange(&sockets, with: []) { socket.close() }
    alarm.take()?.cancel()
    waiter.take()?.resume(returning: result)
  }
}

func probeTLS(at address: Address, site: String? = nil) async -> Result<CertificateSummary, Failure>
{
  await Probe.dial(address, site: site) { probe, _, event in
    if case .secured(let certificate) = event { probe.finish(.success(certificate)) }
  }
}

func probeDatagrams(at address: Address) async -> Result<Void, Failure> {
  await Probe.dial(address) { probe, socket, event in
    guard case .secured = event, let datagrams = socket.openDatagrams() else { return }
    probe.watch(datagrams) { if case .secured = $0 { probe.finish(.success(())) } }
  }
}

/// Goes as far as `welcome`, which takes no seat.
func probeHandshake(at address: Address, for service: ServiceType, key: SharedKey?) async -> Result<
  Void, Failure
> {
  let platform = LinuxPlatform()
  let credentials = Credentials(
    service: service, signer: platform.makePrivateKey(), credential: key.map(Credential.init),
    cryptography: platform.cryptography)
  let handshake = Locked<ClientHandshake?>(nil)
  return await Probe.dial(address) { probe, socket, event in
    var random = SystemRandomNumberGenerator()
    handshake.withLock { handshake in
      if case .secured(let certificate) = event {
        handshake = ClientHandshake(
          credentials, nonce: random.bytes(Hello.nonceBytes), binding: certificate.binding,
          over: socket)
      }
      guard case .received(let bytes) = event else { return }
      switch handshake?.receive(bytes, over: socket) {
      case .welcomed: probe.finish(.success(()))
      case .refused(let failure, _): probe.finish(.failure(failure))
      case nil: break
      }
    }
  }
}

/// Returns the answer once its status line has come, and with a status of 200 a line of its body.
func probeHTTPS(at address: Address, site: String, _ request: String) async -> Result<
  (status: Int, text: String), Failure
> {
  let answer = Locked<[UInt8]>([])
  return await Probe.dial(address, site: site) { probe, socket, event in
    if case .secured = event {
      var outbox = Outbox()
      Array(request.utf8).withUnsafeBytes { outbox.append($0) }
      socket.write(&outbox)
    }
    guard case .received(let bytes) = event else { return }
    let text = answer.withLock {
      $0 += bytes
      return String(decoding: $0, as: UTF8.self)
    }
    let parts = text.split(separator: "\r\n\r\n", maxSplits: 1, omittingEmptySubsequences: false)
    let status = text.split(separator: " ").dropFirst().first.flatMap { Int($0) } ?? 0
    guard text.utf8.count > 65_536 || parts.count == 2 && (status != 200 || parts[1].contains("\n"))
    else { return }
    probe.finish(.success((status, String(parts.last?.prefix { $0 != "\n" } ?? ""))))
  }
}
