import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// For other protocols than Eightway's that run on this loop. Use it only on the loop's thread.
extension LinuxPlatform {
  /// A `uv_loop_t`.
  package var rawLoop: UnsafeMutableRawPointer { UnsafeMutableRawPointer(uv.raw) }

  /// `adopt` must see to it that each descriptor is closed.
  package func listen(on address: Address, adopt: @escaping (Int32) -> Void) throws(Failure)
    -> any Listener
  {
    try TCPListener(on: address, loop: uv) { handle in
      defer { handle.close() }
      var file: Int32 = -1
      guard handle.fileDescriptor(&file), case let copy = fcntl(file, F_DUPFD_CLOEXEC, 0), copy >= 0
      else { return }
      adopt(copy)
    }
  }

  /// For a server that sends a line in the clear before TLS. The line is skipped.
  package func dial(afterGreeting address: Address) -> any Socket {
    TLSSocket(dialling: address, loop: uv, awaitsGreeting: true)
  }
}
