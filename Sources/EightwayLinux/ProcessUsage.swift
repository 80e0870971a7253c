import EightwayPlatform
import Glibc

/// What this process has of the machine.
package struct ProcessUsage {
  package let cpuSeconds: Double
  package let residentBytes: Int
  package let openFiles: Int
  package let fileLimit = System.fileLimit

  package init() {
    cpuSeconds = Double(System.read(CLOCK_PROCESS_CPUTIME_ID)) / 1e9
    residentBytes = Self.residentBytes(of: getpid())
    var count = 0
    if let folder = opendir("/proc/self/fd") {
      while readdir(folder) != nil { count += 1 }
      closedir(folder)
    }
    // The folder lists itself, its parent and the descriptor that reads it.
    openFiles = max(0, count - 3)
  }

  package static func residentBytes(of process: pid_t) -> Int {
    let name = process == getpid() ? "self" : String(process)
    let pages = (try? TextFile.text(at: "/proc/\(name)/statm", limit: 1024))?.split(separator: " ")
    return (pages?.dropFirst().first.flatMap { Int($0) } ?? 0) * Int(getpagesize())
  }

  /// The usual soft limit of 1,024 is far below the peers that a relay takes.
  package static func raiseFileLimit() {
    var limit = rlimit()
    let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
    guard getrlimit(resource, &limit) == 0 else { return }
    limit.rlim_cur = limit.rlim_max
    setrlimit(resource, &limit)
  }
}
