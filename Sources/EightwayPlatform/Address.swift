import EightwayWire

/// A host, by name or by number, and a port.
package struct Address: Hashable, Sendable, CustomStringConvertible {
  package let host: String
  package let port: UInt16

  package static let anyHost = "::"

  package init(host: String, port: UInt16) {
    self.host = host
    self.port = port
  }

  /// Reads `HOST:PORT`, `[IPV6]:PORT` or a host alone, which gets the default port.
  package init(dialling text: String) throws(Failure) {
    try self.init(dialling: text, defaultPort: Limits.defaultPort)
  }

  package init(dialling text: String, defaultPort: UInt16) throws(Failure) {
    try self.init(parsing: text, defaultPort: defaultPort)
    guard !host.isEmpty, port != 0, !host.allSatisfy(\.isNumber) else { throw Self.malformed(text) }
  }

  /// Like `init(dialling:)`, but the host is numeric, and a port alone means every interface.
  package init(listening text: String, defaultPort: UInt16 = Limits.defaultPort) throws(Failure) {
    let parsed = try Address(
      parsing: text.allSatisfy(\.isNumber) ? ":" + text : text, defaultPort: defaultPort)
    let aliases = ["": Self.anyHost, "*": Self.anyHost, "localhost": "127.0.0.1"]
    self.init(host: aliases[parsed.host] ?? parsed.host, port: parsed.port)
    guard System.isNumericHost(host) else {
      throw Failure(
        .invalid,
        "\(host.quoted) is not an IP address; to listen on every interface, use [::]:\(port)")
    }
  }

  private init(parsing text: String, defaultPort: UInt16) throws(Failure) {
    var host = text[...]
    var port: Substring?
    if text.first == "[" {
      guard let end = text.firstIndex(of: "]") else { throw Self.malformed(text) }
      host = text[..<end].dropFirst()
      let rest = text[end...].dropFirst()
      guard rest.isEmpty || rest.first == ":" else { throw Self.malformed(text) }
      if !rest.isEmpty { port = rest.dropFirst() }
    } else if let colon = text.firstIndex(of: ":"), colon == text.lastIndex(of: ":") {
      host = text[..<colon]
      port = text[colon...].dropFirst()
    } else if text.contains(":"), !System.isNumericHost(text) {
      throw Self.malformed(text)
    }
    guard host.utf8.count <= 255,
      !host.unicodeScalars.contains(where: { $0.isControl || $0 == " " || $0 == "/" })
    else { throw Self.malformed(text) }
    guard let number = port.map({ UInt16($0) }) ?? defaultPort else {
      throw Failure(.invalid, "the port in \(text.quoted) is not a number up to 65535")
    }
    self.init(host: String(host), port: number)
  }

  /// Apple's discovery gives names and not addresses. The host is then a relay's instance name.
  package var isAdvertName: Bool { port == 0 }

  package var isLoopback: Bool {
    host == "::1" || host.hasPrefix("127.") && System.isNumericHost(host)
  }

  /// Without its zone, which names an interface and so means nothing on another machine.
  package var bareHost: String { String(host.prefix { $0 != "%" }) }
  /// Such an address leads somewhere only with a zone.
  package var isLinkLocal: Bool { host.lowercased().hasPrefix("fe80:") }
  package var isEverywhere: Bool {
    System.isNumericHost(host) && host.allSatisfy { "0.:".contains($0) }
  }

  package var description: String { host.contains(":") ? "[\(host)]:\(port)" : "\(host):\(port)" }

  private static func malformed(_ text: String) -> Failure {
    Failure(.invalid, "\(text.quoted) is not HOST:PORT, such as 192.168.1.5:7808 or [::1]:7808")
  }
}
