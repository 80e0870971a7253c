import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// Resolves a name off the loop, then tries each of its addresses in turn.
final class TCPConnector {
  /// Short, since a fresh attempt reaches a host that has come back sooner than TCP's own retries.
  private static let timeout = Interval.seconds(2)

  private let loop: UVLoop
  private var done: ((Result<Handle<uv_tcp_t>, Failure>) -> Void)?
  private var untried: [SocketAddress] = []
  private var handle: Handle<uv_tcp_t>?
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
    handle.take()?.close()
    alarm.take()?.cancel()
  }

  private func resolve(_ address: Address) {
    let request = UnsafeMutablePointer<uv_getaddrinfo_t>.allocate(capacity: 1)
    request.pointee.data = Unmanaged.passRetained(self).toOpaque()
    let resolved: uv_getaddrinfo_cb = { request, status, list in
      let connector = Unmanaged<TCPConnector>.fromOpaque(request!.pointee.data).takeRetainedValue()
      request?.deallocate()
      if let list {
        connector.untried = sequence(first: list) { $0.pointee.ai_next }.map { .init($0.pointee) }
        uv_freeaddrinfo(list)
      }
      if status < 0 { connector.problem = "the name does not resolve (\(describe(status)))" }
      connector.alarm?.ringThisTurn()
    }
    var hints = SocketAddress.hints
    let status = uv_getaddrinfo(
      loop.raw, request, resolved, address.host, String(address.port), &hints)
    if status < 0 { resolved(request, status, nil) }
  }

  private func tryNext() {
    handle.take()?.close()
    while !untried.isEmpty {
      let status = connect(to: untried.removeFirst())
      problem = describe(status == 0 ? -ETIMEDOUT : status)
      if status == 0 { return alarm?.set(to: loop.now + Self.timeout) ?? () }
      handle.take()?.close()
    }
    finish(.failure(Failure(.unreachable, problem)))
  }

  private func connect(to address: SocketAddress) -> Int32 {
    let handle = Handle(owner: self) { uv_tcp_init(loop.raw, $0) }
    self.handle = handle
    let request = UnsafeMutablePointer<uv_connect_t>.allocate(capacity: 1)
    let status = address.withPointer {
      uv_tcp_connect(request, handle.raw, $0) { request, status in
        defer { request?.deallocate() }
        guard status != -ECANCELED else { return }
        unwrap(request?.pointee.handle.pointee.data, as: TCPConnector.self).connected(status)
      }
    }
    if status != 0 { request.deallocate() }
    return status
  }

  private func connected(_ status: Int32) {
    guard status != 0 else { return handle.take().map { finish(.success($0)) } ?? () }
    problem = describe(status)
    tryNext()
  }

  private func finish(_ result: Result<Handle<uv_tcp_t>, Failure>) {
    let done = done
    cancel()
    done?(result)
  }
}
