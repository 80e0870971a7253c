import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// Resolves a name off the loop, then tries each of its addresses in turn.
final class TCPConnector {
  /// How long an attempt runs alone. A fresh one reaches a host that has come back sooner than
  /// TCP's own retries, and the first goes on beside it in case the host is only far away.
  private static let stagger = Interval.seconds(2)
  private static let timeout = Limits.roundTrip + .milliseconds(1500)

  var usesSmallPackets = false

  private let loop: UVLoop
  private var done: ((Result<Handle<uv_tcp_t>, Failure>) -> Void)?
  private(set) var untried: [SocketAddress] = []
  private var attempts: [Handle<uv_tcp_t>] = []
  /// The last address, while it has been tried only once.
  private var spare: SocketAddress?
  private var deadline = Instant.zero
  private var problem = "no address"
  private var alarm: (any Alarm)?

  /// `done` is called later, never from here.
  init(
    to address: Address, loop: UVLoop, done: @escaping (Result<Handle<uv_tcp_t>, Failure>) -> Void
  ) {
    self.loop = loop
    self.done = done
    alarm = loop.makeAlarm { [self] in tryNext() }
    if let numeric = SocketAddress(numeric: address) {
      untried = [numeric]
      alarm?.ringThisTurn()
    } else {
      resolve(address)
    }
  }

  func cancel() {
    done = nil
    for handle in exchange(&attempts, with: []) { handle.close() }
    alarm.take()?.cancel()
  }

  private func resolve(_ address: Address) {
    loop.resolve(address) { [self] result in
      do throws(Failure) {
        untried = try result.get().compactMap(SocketAddress.init(numeric:))
      } catch { problem = error.message }
      alarm?.ringThisTurn()
    }
  }

  private func tryNext() {
    while !untried.isEmpty {
      let address = untried.removeFirst()
      guard connect(to: address) else { continue }
      (spare, deadline) = (address, loop.now + Self.timeout)
      return alarm?.set(to: loop.now + Self.stagger) ?? ()
    }
    guard !attempts.isEmpty, loop.now < deadline else {
      return finish(.failure(Failure(.unreachable, problem)))
    }
    if let address = spare.take() { _ = connect(to: address) }
    alarm?.set(to: deadline)
  }

  /// Returns whether the attempt has started.
  private func connect(to address: SocketAddress) -> Bool {
    let handle = Handle(owner: self) { uv_tcp_init(loop.raw, $0) }
    if usesSmallPackets { limitSegments(of: handle, family: address.isIPv4 ? AF_INET : AF_INET6) }
    let request = UnsafeMutablePointer<uv_connect_t>.allocate(capacity: 1)
    let status = address.withPointer {
      uv_tcp_connect(request, handle.raw, $0) { request, status in
        defer { request?.deallocate() }
        guard status != -ECANCELED, let stream = request?.pointee.handle else { return }
        unwrap(stream.pointee.data, as: TCPConnector.self).connected(stream, status)
      }
    }
    problem = describe(status == 0 ? -ETIMEDOUT : status)
    if status == 0 {
      attempts.append(handle)
    } else {
      request.deallocate()
      handle.close()
    }
    return status == 0
  }

  /// The size is announced in the first packet, so the socket has to be made ahead of libuv.
  private func limitSegments(of handle: Handle<uv_tcp_t>, family: Int32) {
    let file = socket(family, eightway_private_socket, 0)
    guard file >= 0 else { return }
    var size = Int32(1200)
    setsockopt(file, Int32(IPPROTO_TCP), TCP_MAXSEG, &size, socklen_t(MemoryLayout<Int32>.size))
    if uv_tcp_open(handle.raw, file) != 0 { close(file) }
  }

  private func connected(_ stream: UnsafeMutablePointer<uv_stream_t>, _ status: Int32) {
    guard let place = attempts.firstIndex(where: { $0.stream == stream }) else { return }
    let handle = attempts.remove(at: place)
    guard status != 0 else { return finish(.success(handle)) }
    handle.close()
    (problem, spare) = (describe(status), nil)
    tryNext()
  }

  private func finish(_ result: Result<Handle<uv_tcp_t>, Failure>) {
    let done = done
    cancel()
    done?(result)
  }
}
