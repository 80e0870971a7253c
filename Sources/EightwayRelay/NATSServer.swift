import EightwayPlatform
import EightwayWire

/// One URL of `backbone.nats`.
package struct NATSServer: Equatable, Sendable {
  package let address: Address
  package let isSecure: Bool
  /// What comes before the `@`, as it is written. It is never shown.
  package let login: String?

  package init(url: String) throws(Failure) {
    let scheme = ["nats://", "tls://"].first { url.lowercased().hasPrefix($0) }
    let rest = url.unicodeScalars.dropFirst(scheme?.count ?? 0)
    let at = rest.lastIndex(of: "@")
    let host = String(at.map { rest[$0...].dropFirst() } ?? rest)
    // It is not quoted, since it may hold a password.
    guard scheme != nil, url.utf8.count < 1024, !url.dropFirst(7).contains("://"),
      let address = try? Address(dialling: host, defaultPort: 4222)
    else { throw Failure(.invalid, "this is not one URL like tls://nats.example:4222") }
    (self.address, isSecure, login) = (address, scheme == "tls://", at.map { String(rest[..<$0]) })
  }
}
