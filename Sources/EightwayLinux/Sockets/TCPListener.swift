import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

final class TCPListener: Listener {
  private(set) var address: Address
  private let loop: UVLoop
  private let accept: (Handle<uv_tcp_t>) -> Void
  private var handle: Handle<uv_tcp_t>?

  init(
    on address: Address, loop: UVLoop, accept: @escaping (Handle<uv_tcp_t>) -> Void
  ) throws(Failure) {
    self.address = address
    self.loop = loop
    self.accept = accept
    var status = listen(on: address)
    if status == -EAFNOSUPPORT, address.host == Address.anyHost {
      status = listen(on: Address(host: "0.0.0.0", port: address.port))
    }
    guard status == 0 else {
      throw Failure(.unreachable, "cannot listen on \(address): \(describe(status))")
    }
  }

  func close() { handle.take()?.close() }

  private func listen(on address: Address) -> Int32 {
    guard let target = SocketAddress(numeric: address) else { return -EADDRNOTAVAIL }
    let handle = Handle(owner: self) { uv_tcp_init(loop.raw, $0) }
    self.handle = handle
    // With no flags, libuv has an IPv6 socket take IPv4 too.
    var status = target.withPointer { uv_tcp_bind(handle.raw, $0, 0) }
    if status == 0 {
      status = uv_listen(handle.stream, 4096) { stream, status in
        if status == 0 { unwrap(stream?.pointee.data, as: TCPListener.self).acceptOne() }
      }
    }
    if status == 0 { self.address = SocketAddress(of: handle, uv_tcp_getsockname).address }
    if status != 0 { close() }
    return status
  }

  private func acceptOne() {
    let client = Handle(owner: self) { uv_tcp_init(loop.raw, $0) }
    if uv_accept(handle?.stream, client.stream) == 0 { accept(client) } else { client.close() }
  }
}
