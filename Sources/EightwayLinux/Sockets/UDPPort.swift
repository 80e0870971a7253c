import CEightwayUV
import EightwayWire
import Glibc

/// A UDP socket. What the kernel has no room for is dropped, as the network might have.
///
/// libuv's own cannot say which address a datagram came to, and a firewall or a connected socket
/// lets in only an answer from that address.
final class UDPPort {
  struct Path {
    let remote: SocketAddress
    var local = eightway_local_end()
  }

  private static let readsPerTurn = 32

  var onDatagram: ((UnsafeRawBufferPointer, Path) -> Void)?
  private let loop: UVLoop
  private let file: Int32
  private var handle: Handle<uv_poll_t>?

  init(_ address: SocketAddress, isListening: Bool, loop: UVLoop) throws(Failure) {
    let file = socket(address.isIPv4 ? AF_INET : AF_INET6, eightway_datagram_socket, 0)
    (self.loop, self.file) = (loop, file)
    func set(_ level: Int32, _ option: Int32, to value: Int32) {
      setsockopt(file, level, option, [value], socklen_t(MemoryLayout<Int32>.size))
    }
    if file >= 0, !address.isIPv4 { set(Int32(IPPROTO_IPV6), IPV6_V6ONLY, to: 0) }
    guard file >= 0, address.withPointer({ bind(file, $0, address.length) }) == 0 else {
      let cause = describe(-errno)
      Glibc.close(file)
      throw Failure(.unreachable, "cannot use UDP at \(address.address): \(cause)")
    }
    if isListening {
      eightway_report_local_ends(file, address.isIPv4 ? 1 : 0)
      // All peers share a listener's buffers. The system may allow less.
      for option in [SO_RCVBUF, SO_SNDBUF] { set(SOL_SOCKET, option, to: 4 << 20) }
    }
    handle = Handle(owner: self) { uv_poll_init_socket(loop.raw, $0, file) }
    uv_poll_start(handle?.raw, Int32(UV_READABLE.rawValue)) { handle, _, _ in
      unwrap(handle?.pointee.data, as: UDPPort.self).read()
    }
  }

  func send(_ bytes: UnsafeRawBufferPointer, along path: Path) {
    guard handle != nil else { return }
    var local = path.local
    path.remote.withPointer {
      eightway_send_datagram(file, bytes.baseAddress, bytes.count, $0, path.remote.length, &local)
    }
  }

  func close() {
    onDatagram = nil
    guard let handle = handle.take() else { return }
    handle.close()
    Glibc.close(file)
  }

  private func read() {
    let buffer = loop.buffers.cipherIn
    for _ in 0..<Self.readsPerTurn where handle != nil {
      var (source, local) = (sockaddr_storage(), eightway_local_end())
      let count = eightway_receive_datagram(file, buffer.baseAddress, buffer.count, &source, &local)
      guard count >= 0 else { return }
      guard (1...2048).contains(count) else { continue }
      onDatagram?(
        .init(start: buffer.baseAddress, count: count),
        Path(remote: SocketAddress(source), local: local))
    }
  }
}
