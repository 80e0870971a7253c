import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// For a C library that runs its own sockets on this loop. Use it only on the loop's thread.
extension LinuxPlatform {
  /// A `uv_loop_t`.
  package var rawLoop: UnsafeMutableRawPointer { UnsafeMutableRawPointer(Self.sharedLoop.raw) }

  /// `adopt` must see to it that each descriptor is closed.
  package func listen(on address: Address, adopt: @escaping (Int32) -> Void) throws(Failure)
    -> any Listener
  {
    try TCPListener(on: address, loop: Self.sharedLoop) { handle in
      defer { handle.close() }
      var file: Int32 = -1
      guard handle.fileDescriptor(&file), case let copy = fcntl(file, F_DUPFD_CLOEXEC, 0), copy >= 0
      else { return }
      adopt(copy)
    }
  }
}
