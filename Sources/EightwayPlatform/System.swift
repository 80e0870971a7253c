import EightwayWire

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// The few questions that every POSIX system answers alike.
package enum System {
  package static var hostName: String {
    var name = [UInt8](repeating: 0, count: 256)
    gethostname(&name, name.count - 1)
    return String(decoding: name.prefix { $0 != 0 }, as: UTF8.self)
  }

  /// How many descriptors the process may have open.
  package static var fileLimit: Int { sysconf(Int32(_SC_OPEN_MAX)) }

  /// Nil if it is unset or empty.
  package static func environment(_ name: String) -> String? {
    getenv(name).map { String(path: $0) }.flatMap { $0.isEmpty ? nil : $0 }
  }

  package static func isNumericHost(_ host: String) -> Bool {
    var address = in6_addr()
    return inet_pton(AF_INET, host, &address) == 1
      || inet_pton(AF_INET6, String(host.prefix { $0 != "%" }), &address) == 1
  }

  /// A monotonic clock, finer than the loop's, for measuring.
  package static var nanoseconds: Int { read(CLOCK_MONOTONIC) }
  /// The wall clock, in milliseconds since 1970.
  package static var date: Int { read(CLOCK_REALTIME) / 1_000_000 }
  package static var threadCPUNanoseconds: Int { read(CLOCK_THREAD_CPUTIME_ID) }

  package static func read(_ clock: clockid_t) -> Int {
    var time = timespec()
    clock_gettime(clock, &time)
    return time.tv_sec &* 1_000_000_000 &+ time.tv_nsec
  }
}
