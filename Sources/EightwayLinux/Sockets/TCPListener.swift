import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

final class TCPListener: Listener {
  /// Thousands may be waiting after a restart. They are taken so many a turn.
  private static let acceptsPerTurn = 16

  private(set) var address: Address
  private let loop: UVLoop
  private let accept: (Handle<uv_tcp_t>) -> Void
  private let highestFile: Int
  private var handle: Handle<uv_tcp_t>?
  private var endOfTurn: (any Alarm)?
  private var acceptedThisTurn = 0
  private var hasCaller = false

  /// It hangs up on callers rather than use the last `spareFiles` descriptors. The process needs
  /// some to reload its config, and libdispatch traps if it cannot open one.
  init(
    on address: Address, loop: UVLoop, spareFiles: Int, accept: @escaping (Handle<uv_tcp_t>) -> Void
  ) throws(Failure) {
    self.address = address
    self.loop = loop
    self.accept = accept
    highestFile = System.fileLimit - spareFiles
    var status = listen(on: address)
    if status == -EAFNOSUPPORT, address.host == Address.anyHost {
      status = listen(on: Address(host: "0.0.0.0", port: address.port))
    }
    guard status == 0 else {
      let hint =
        status == -EADDRNOTAVAIL
        ? "; this machine has no such address now, and [::]:\(address.port) would take them all"
        : ""
      throw Failure(.unreachable, "cannot listen on \(address): \(describe(status))\(hint)")
    }
    endOfTurn = loop.makeAlarm { [self] in
      acceptedThisTurn = 0
      if exchange(&hasCaller, with: false) { acceptOne() }
    }
  }

  func close() {
    handle.take()?.close()
    endOfTurn.take()?.cancel()
  }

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

  /// libuv takes no further caller while one is left waiting.
  private func acceptOne() {
    endOfTurn?.ringThisTurn()
    guard acceptedThisTurn < Self.acceptsPerTurn else {
      hasCaller = true
      return
    }
    acceptedThisTurn += 1
    let client = Handle(owner: self) { uv_tcp_init(loop.raw, $0) }
    var file: Int32 = -1
    // A new descriptor has the lowest free number, so a high one means that few are left.
    guard uv_accept(handle?.stream, client.stream) == 0, client.fileDescriptor(&file),
      file < highestFile
    else { return client.close() }
    accept(client)
  }
}
