import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// Resolves a name off the loop, then tries each of its addresses in turn. Its state is the loop's.
final class TCPConnector: @unchecked Sendable {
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

  /// On a thread of its own: in libuv's small pool, slow names would hold up the others, and the
  /// process could not exit until they were done.
  private func resolve(_ address: Address) {
    startThread { [self] in
      let result = SocketAddress.resolve(address, flags: 0)
      loop.execute { [self] in
        do throws(Failure) { untried = try result.get() } catch { problem = error.message }
        alarm?.ringThisTurn()
      }
    }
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
