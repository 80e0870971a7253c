import EightwayLinux
import EightwayPlatform
import EightwayRelay

extension WebSettings {
  /// The address of the join page, for people on other machines.
  func page(port: UInt16) -> String {
    // With names and no TLS there is a proxy in front.
    guard isSecure || hosts.isEmpty else { return "https://\(hosts[0])/" }
    let isAnywhere = [Address.anyHost, "0.0.0.0"].contains(listen.host)
    let host =
      hosts.first ?? (isAnywhere ? LinuxPlatform().addresses.first ?? "localhost" : listen.host)
    return "\(scheme)://\(Address(host: host, port: port))/"
  }
}
