import EightwayLinux
import EightwayPlatform
import EightwayRelay

/// What browsers can call this box, at one moment.
package struct BoxNames: Sendable {
  private let settings: WebSettings
  private let localName: String?
  private let all = LinuxPlatform().addresses

  /// `localName` is the one from Avahi.
  package init(_ settings: WebSettings, localName: String?) {
    (self.settings, self.localName) = (settings, localName)
  }

  /// Its host name, and what Avahi makes of that unless it is taken.
  static var hostNames: [String] {
    let name = System.hostName.lowercased()
    return [name, name.prefix { $0 != "." } + ".local"]
  }

  package var listensEverywhere: Bool { settings.listen.isEverywhere }

  /// Those that others in the room can reach. IPv6 ones come and go, so they are a last resort.
  package var addresses: [String] {
    guard listensEverywhere else { return [settings.listen.host] }
    let real = all.filter { !$0.isVirtual }.map(\.host)
    let choices = [
      real.filter { !$0.contains(":") }, settings.listen.host.contains(":") ? real : [],
      all.map(\.host).filter { !$0.contains(":") },
    ]
    let best = choices.first { !$0.isEmpty } ?? []
    return best.first?.contains(":") == true ? [best[best.count - 1]] : best
  }

  /// The interface of the best address, if that is a container's or a tunnel's.
  package var virtualInterface: String? {
    all.first { $0.host == addresses.first && $0.isVirtual }?.interface
  }

  /// For links, best first. Some phones resolve no `.local` name, and some need one.
  package var offered: [String] {
    let isLocal = !listensEverywhere && settings.listen.isLoopback
    return unique(settings.hosts + addresses + (isLocal ? [] : [localName].compactMap { $0 }))
  }

  /// Those of `web.hosts` that no certificate can hold, and no browser sends.
  package var unusable: [String] { settings.hosts.filter { HostCertificate.canonical($0) == nil } }

  /// What a certificate with those names must have besides. While it has one of the box's addresses,
  /// another counts only if `isWanted`: a cable plugged in must not strand the class.
  func missing(from named: [String], isWanted: (String) -> Bool) -> [String] {
    let hasIPv4 = named.contains {
      System.isNumericHost($0) && !$0.contains(":") && $0 != "127.0.0.1"
    }
    let automatic = listensEverywhere ? addresses : []
    let lasting = automatic.filter { virtualInterface == nil && !($0.contains(":") && hasIPv4) }
    let needed = lasting.contains(where: named.contains) ? lasting.filter(isWanted) : lasting
    return unique(
      (offered.filter { !automatic.contains($0) } + needed).compactMap(HostCertificate.canonical)
    )
    .filter { !named.contains($0) }
  }

  /// What a new certificate names. Those of `old` that a network gave it may come back.
  func forCertificate(after old: [String]) -> [String] {
    let past = old.filter { System.isNumericHost($0) || $0.hasSuffix(".local") }.prefix(32)
    let names = Self.hostNames + offered + ["localhost", "127.0.0.1", "::1"]
    return unique((names + all.prefix(32).map(\.host) + past).compactMap(HostCertificate.canonical))
  }

  private func unique(_ names: [String]) -> [String] {
    var seen: Set<String> = []
    return names.filter { seen.insert($0).inserted }
  }
}
