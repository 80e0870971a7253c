import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// A connected TCP socket.
final class TCPStream: Carrier {
  /// How long a closing socket waits for the other side. Closing with input unread would reset
  /// the connection, and with it the last frame, which says why.
  private static let linger = Interval.seconds(1)

  /// Gets `received`, `drained` and `closed`.
  var handler: ((SocketEvent) -> Void)?
  /// The most to read at a time.
  var readSize: () -> Int = { .max }
  let remote: SocketAddress

  private let loop: UVLoop
  private var handle: Handle<uv_tcp_t>?
  private var alarm: (any Alarm)?
  private var writeError: Int32?
  private var file: Int32 = -1

  init(_ handle: Handle<uv_tcp_t>, loop: UVLoop) {
    self.handle = handle
    self.loop = loop
    remote = SocketAddress(of: handle, uv_tcp_getpeername)
    handle.setOwner(self)
    _ = handle.fileDescriptor(&file)
    uv_tcp_nodelay(handle.raw, 1)
    setReading(true)
  }

  /// What libuv holds because the kernel had no room for it.
  private(set) var backlog = 0

  var remoteAddress: String { remote.address.description }

  func setReading(_ isReading: Bool) {
    guard let handle else { return }
    guard isReading else {
      _ = uv_read_stop(handle.stream)
      return
    }
    uv_read_start(
      handle.stream,
      { handle, _, buffer in
        let owner = unwrap(handle?.pointee.data, as: TCPStream.self)
        let memory = owner.loop.buffers.cipherIn.prefix(owner.readSize())
        buffer?.pointee = uv_buf_t(UnsafeRawBufferPointer(rebasing: memory))
      },
      { stream, count, buffer in
        let owner = unwrap(stream?.pointee.data, as: TCPStream.self)
        if count < 0 { return owner.fail(Int32(count)) }
        if count > 0 { owner.handler?(.received(.init(start: buffer?.pointee.base, count: count))) }
      })
  }

  func keepQueueShort() {
    var limit = Int32(16 << 10)
    guard handle != nil else { return }
    setsockopt(
      file, Int32(IPPROTO_TCP), TCP_NOTSENT_LOWAT, &limit, socklen_t(MemoryLayout<Int32>.size))
  }

  /// Copies only what the kernel will not take at once.
  func write(_ bytes: UnsafeRawBufferPointer) {
    guard let handle, writeError == nil else { return }
    // `send` skips the file system's layers, which `uv_try_write` goes through.
    let result = backlog > 0 ? 0 : send(file, bytes.baseAddress, bytes.count, eightway_no_signal)
    guard result >= 0 || errno == EAGAIN || errno == EINTR else { return failLater(-errno) }
    let rest = UnsafeRawBufferPointer(rebasing: bytes[max(0, result)...])
    guard let source = rest.baseAddress, !rest.isEmpty else { return }

    let header = MemoryLayout<uv_write_t>.stride
    let memory = UnsafeMutableRawPointer.allocate(byteCount: header + rest.count, alignment: 16)
    (memory + header).copyMemory(from: source, byteCount: rest.count)
    var buffer = uv_buf_t(UnsafeRawBufferPointer(start: memory + header, count: rest.count))
    let request = memory.bindMemory(to: uv_write_t.self, capacity: 1)
    let status = uv_write(request, handle.stream, &buffer, 1) { request, status in
      let owner = unwrap(request?.pointee.handle.pointee.data, as: TCPStream.self)
      UnsafeMutableRawPointer(request)?.deallocate()
      owner.backlog = owner.handle?.raw.pointee.write_queue_size ?? 0
      if status < 0 { owner.failLater(status) } else { owner.handler?(.drained) }
    }
    backlog = handle.raw.pointee.write_queue_size
    guard status < 0 else { return }
    memory.deallocate()
    failLater(status)
  }

  func close() {
    (handler, readSize) = (nil, { .max })
    guard let handle, alarm == nil else { return }
    setReading(true)
    failAfterLinger()
    let request = UnsafeMutablePointer<uv_shutdown_t>.allocate(capacity: 1)
    if uv_shutdown(request, handle.stream, { request, _ in request?.deallocate() }) != 0 {
      request.deallocate()
    }
  }

  /// Without lingering.
  func abort() {
    handler = nil
    fail(-ECONNABORTED)
  }

  /// Reading goes on until it fails too, since the other side may have said why it closed.
  private func failLater(_ status: Int32) {
    writeError = status
    failAfterLinger()
  }

  private func failAfterLinger() {
    guard handle != nil, alarm == nil else { return }
    alarm = loop.makeAlarm { [self] in fail(writeError ?? -ETIMEDOUT) }
    alarm?.set(to: loop.now + Self.linger)
  }

  private func fail(_ status: Int32) {
    handle.take()?.close()
    alarm.take()?.cancel()
    readSize = { .max }
    let cause = status == UV_EOF.rawValue ? "the connection was closed" : describe(status)
    handler.take()?(.closed(Failure(.unreachable, cause)))
  }
}

extension uv_buf_t {
  init(_ bytes: UnsafeRawBufferPointer) {
    let base = UnsafeMutableRawPointer(mutating: bytes.baseAddress)
    self.init(base: base?.assumingMemoryBound(to: CChar.self), len: bytes.count)
  }
}
