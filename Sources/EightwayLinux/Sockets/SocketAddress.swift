import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// A numeric IPv4 or IPv6 address, as the system takes it.
struct SocketAddress: Hashable, @unchecked Sendable {
  private var storage = sockaddr_storage()

  private init(_ info: addrinfo) {
    withUnsafeMutableBytes(of: &storage) {
      $0.copyMemory(from: UnsafeRawBufferPointer(start: info.ai_addr, count: Int(info.ai_addrlen)))
    }
  }

  init(_ storage: sockaddr_storage) { self.storage = storage }

  init(_ address: UnsafePointer<sockaddr>) {
    let size =
      address.pointee.sa_family == AF_INET
      ? MemoryLayout<sockaddr_in>.size : MemoryLayout<sockaddr_in6>.size
    withUnsafeMutableBytes(of: &storage) {
      $0.copyMemory(from: UnsafeRawBufferPointer(start: address, count: size))
    }
  }

  var isIPv4: Bool { storage.ss_family == AF_INET }
  var length: socklen_t {
    socklen_t(isIPv4 ? MemoryLayout<sockaddr_in>.size : MemoryLayout<sockaddr_in6>.size)
  }

  /// Family, port, address and zone, in either family.
  private var words: (UInt64, UInt64, UInt64, UInt64) {
    withUnsafeBytes(of: storage) { $0.load(as: (UInt64, UInt64, UInt64, UInt64).self) }
  }

  static func == (a: SocketAddress, b: SocketAddress) -> Bool { a.words == b.words }
  func hash(into hasher: inout Hasher) { withUnsafeBytes(of: words) { hasher.combine(bytes: $0) } }

  /// Nil if the host is a name.
  init?(numeric address: Address) {
    guard let first = try? Self.resolve(address, flags: AI_NUMERICHOST).get().first else {
      return nil
    }
    self = first
  }

  /// `query` is `uv_tcp_getsockname` or `uv_tcp_getpeername`.
  init(
    of handle: Handle<uv_tcp_t>,
    _ query: (
      UnsafePointer<uv_tcp_t>?, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<Int32>?
    )
      -> Int32
  ) {
    var length = Int32(MemoryLayout<sockaddr_storage>.size)
    withUnsafeMutableBytes(of: &storage) {
      _ = query(handle.raw, $0.assumingMemoryBound(to: sockaddr.self).baseAddress, &length)
    }
  }

  /// Blocks, unless the flags allow only a numeric host.
  static func resolve(_ address: Address, flags: Int32) -> Result<[SocketAddress], Failure> {
    var hints = addrinfo()
    hints.ai_socktype = eightway_stream_socket
    hints.ai_flags = AI_NUMERICSERV | flags
    var list: UnsafeMutablePointer<addrinfo>?
    let status = getaddrinfo(address.host, String(address.port), &hints, &list)
    guard status == 0, let list else {
      return .failure(
        Failure(
          .unreachable, "the name does not resolve (\(String(cString: gai_strerror(status))))"))
    }
    defer { freeaddrinfo(list) }
    return .success(sequence(first: list) { $0.pointee.ai_next }.map { SocketAddress($0.pointee) })
  }

  func withPointer<Result>(_ body: (UnsafePointer<sockaddr>?) -> Result) -> Result {
    withUnsafeBytes(of: storage) { body($0.assumingMemoryBound(to: sockaddr.self).baseAddress) }
  }

  var address: Address {
    var name = [UInt8](repeating: 0, count: 64)
    _ = withPointer {
      getnameinfo($0, length, &name, socklen_t(name.count), nil, 0, NI_NUMERICHOST)
    }
    var host = String(decoding: name.prefix { $0 != 0 }, as: UTF8.self)
    if host.hasPrefix("::ffff:"), host.contains(".") { host.removeFirst(7) }
    // The port is at the same place in both families.
    let port = withUnsafeBytes(of: storage) { $0.load(as: sockaddr_in.self).sin_port }
    return Address(host: host, port: UInt16(bigEndian: port))
  }
}
