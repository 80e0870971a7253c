import CEightwayUV
import EightwayWire

/// A UDP socket. What the kernel has no room for is dropped, as the network might have.
final class UDPPort {
  var onDatagram: ((UnsafeRawBufferPointer, SocketAddress) -> Void)?
  private let loop: UVLoop
  private var handle: Handle<uv_udp_t>?

  init(_ address: SocketAddress, isListening: Bool, loop: UVLoop) throws(Failure) {
    self.loop = loop
    let handle = Handle(owner: self) { uv_udp_init(loop.raw, $0) }
    self.handle = handle
    let status = address.withPointer {
      uv_udp_bind(handle.raw, $0, 0)
    }
    guard status == 0 else {
      close()
      throw Failure(.unreachable, "cannot use UDP at \(address.address): \(describe(status))")
    }
    // All peers share a listener's buffers. The system may allow less.
    if isListening { handle.setBuffers(bytes: 4 << 20) }
    uv_udp_recv_start(
      handle.raw,
      { handle, _, buffer in
        buffer?.pointee = uv_buf_t(
          UnsafeRawBufferPointer(
            unwrap(handle?.pointee.data, as: UDPPort.self).loop.buffers.cipherIn))
      },
      { handle, count, buffer, source, _ in
        guard count > 0, count <= 2048, let source else { return }
        unwrap(handle?.pointee.data, as: UDPPort.self).onDatagram?(
          .init(start: buffer?.pointee.base, count: count), SocketAddress(source))
      })
  }

  func send(_ bytes: UnsafeRawBufferPointer, to target: SocketAddress) {
    guard let handle else { return }
    var buffer = uv_buf_t(bytes)
    _ = target.withPointer { uv_udp_try_send(handle.raw, &buffer, 1, $0) }
  }

  func close() {
    onDatagram = nil
    handle.take()?.close()
  }
}
