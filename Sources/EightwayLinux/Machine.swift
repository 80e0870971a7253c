import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// The state of this machine's clock and disks.
package enum Machine {
  package struct Disk {
    package let freeBytes: Int
    package let isReadOnly: Bool
    package let isInMemory: Bool
  }

  /// Whether a time server or a GPS keeps it right.
  package static var isClockSynchronized: Bool { eightway_is_clock_synchronized() != 0 }

  package static func disk(of path: String) throws(Failure) -> Disk {
    var disk = statvfs()
    guard statvfs(path.cPath, &disk) == 0 else { throw FileSystem.failure("open", path) }
    return Disk(
      freeBytes: Int(min(Double(disk.f_bavail) * Double(disk.f_frsize), 1e18)),
      isReadOnly: disk.f_flag & 1 != 0, isInMemory: eightway_is_in_memory(path.cPath) != 0)
  }

  /// In seconds since 1970.
  package static func timeWritten(_ path: String) -> Int? {
    var status = stat()
    return stat(path.cPath, &status) == 0 ? status.st_mtim.tv_sec : nil
  }
}
