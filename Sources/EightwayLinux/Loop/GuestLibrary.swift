import CEightwaySSL
import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// For other protocols than Eightway's that run on this loop. Use it only on the loop's thread.
extension LinuxPlatform {
  /// A `uv_loop_t`.
  package var rawLoop: UnsafeMutableRawPointer { UnsafeMutableRawPointer(uv.raw) }

  /// `adopt` gets a descriptor, which it must see closed, and its far and near addresses.
  package func listen(on address: Address, adopt: @escaping (Int32, Address, Address) -> Void)
    throws(Failure)
    -> any Listener
  {
    try TCPListener(on: address, loop: uv, spareFiles: 8) { handle in
      defer { handle.close() }
      var file: Int32 = -1
      guard handle.fileDescriptor(&file), case let copy = fcntl(file, F_DUPFD_CLOEXEC, 0), copy >= 0
      else { return }
      uv_tcp_nodelay(handle.raw, 1)
      adopt(
        copy, SocketAddress(of: handle, uv_tcp_getpeername).address,
        SocketAddress(of: handle, uv_tcp_getsockname).address)
    }
  }

  /// For a server that sends a line in the clear before TLS. The line is skipped.
  package func dial(afterGreeting address: Address) -> any Socket {
    TLSSocket(dialling: address, loop: uv, awaitsGreeting: true)
  }

  /// As a browser does: by the site's name, and with TLS 1.2 if need be.
  package func dial(_ address: Address, forSite name: String) -> any Socket {
    let socket = TLSSocket(dialling: address, loop: uv)
    socket.site = name
    return socket
  }

  /// DTLS with no TCP connection beside it. Nil unless the host is numeric.
  package func dial(datagramsTo address: Address) -> (any Socket)? {
    SocketAddress(numeric: address).flatMap { DTLSSocket(dialling: $0, loop: uv) }
  }

  /// Gives another library's `SSL_CTX` the settings of the relay's own, for good. `certificate` is
  /// asked in each handshake, since a context that is given one keeps the last of each key type.
  package func present(in context: UnsafeMutableRawPointer, _ certificate: Locked<any Certificate>)
  {
    TLSContext.configure(OpaquePointer(context), forDatagrams: false)
    SSL_CTX_set_cert_cb(
      OpaquePointer(context),
      { ssl, source in
        unwrap(source, as: Locked<any Certificate>.self).withLock {
          eightway_take_identity(ssl, UVLoop.own($0).context.raw)
        }
      }, Unmanaged.passRetained(certificate).toOpaque())
  }

  /// TLS over something other than TCP. With no certificate it is the dialling end.
  package func secure(_ carrier: any Carrier, presenting certificate: (any Certificate)?)
    -> any Socket
  {
    TLSSocket(over: carrier, presenting: certificate.map(UVLoop.own), loop: uv)
  }
}
