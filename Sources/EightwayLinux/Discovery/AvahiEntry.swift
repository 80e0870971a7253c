import CEightwayAvahi
import EightwayPlatform
import EightwayWire

/// One advert on one interface and IP version, and the Avahi objects that watch it.
final class AvahiEntry {
  private enum Watcher {
    case resolver(OpaquePointer)
    case records(OpaquePointer)
  }

  private static let recordLimit = 4
  static let addressLimit = 8

  let name: String
  private let interface: AvahiIfIndex
  private let family: AvahiProtocol
  private let domain: String
  private var report: ((DiscoveryEvent) -> Void)?
  private var watcher: Watcher?
  private var addressWatcher: (hostName: String, browser: OpaquePointer?)?
  /// Newest last. The cache may hold several TXT records of an advert that changed quickly.
  private var records: [TXTRecord] = []
  /// Where a resolver says that it is.
  private var target: (hostName: String, port: UInt16)?
  private var hosts: [String] = []
  private(set) var hasAnswered = false

  init(
    interface: AvahiIfIndex, family: AvahiProtocol, name: String, domain: String,
    report: @escaping (DiscoveryEvent) -> Void
  ) {
    self.interface = interface
    self.family = family
    self.name = name
    self.domain = domain
    self.report = report
  }

  var key: String { "\(interface) \(family) \(domain) \(name)" }
  var hasAddress: Bool { !hosts.isEmpty }

  /// Returns whether Avahi took the request.
  ///
  /// A resolver sticks to the first record of each kind that it sees, and mDNS does not flush a TXT
  /// that is replaced within a second. So it is used only for the host's name and the port.
  func watch(_ request: BrowseRequest, through client: OpaquePointer) -> Bool {
    watcher =
      request.wantsAddresses
      ? resolve(request.type, client).map(Watcher.resolver)
      : browseTXT(request.type, client).map(Watcher.records)
    return watcher != nil
  }

  /// Watches all the addresses of the host that the resolver has named.
  func followHost(through client: OpaquePointer) {
    guard let hostName = target?.hostName, hostName != addressWatcher?.hostName else { return }
    _ = addressWatcher?.browser.map(avahi_record_browser_free)
    for host in hosts { remove(host: host) }
    let type = family == AVAHI_PROTO_INET ? AVAHI_DNS_TYPE_A : AVAHI_DNS_TYPE_AAAA
    let browser = avahi_record_browser_new(
      client, interface, family, hostName, UInt16(AVAHI_DNS_CLASS_IN), UInt16(type),
      AvahiLookupFlags(0),
      { _, _, _, event, _, _, _, data, size, _, context in
        let entry = unwrap(context, as: AvahiEntry.self)
        let bytes = UnsafeRawBufferPointer(start: data, count: size)
        guard let host = numericHost(bytes, on: entry.interface) else { return }
        if event == AVAHI_BROWSER_NEW { entry.add(host: host) }
        if event == AVAHI_BROWSER_REMOVE { entry.remove(host: host) }
      }, Unmanaged.passUnretained(self).toOpaque())
    addressWatcher = (hostName, browser)
  }

  func stopWatching() {
    _ = addressWatcher.take()?.browser.map(avahi_record_browser_free)
    switch watcher.take() {
    case .resolver(let resolver): avahi_service_resolver_free(resolver)
    case .records(let browser): avahi_record_browser_free(browser)
    case nil: break
    }
  }

  func reportAgain() { records.forEach(reportFound) }

  /// Nothing more is reported of it.
  func lose() {
    for host in hosts { remove(host: host) }
    if let report = report.take(), target == nil, !records.isEmpty { report(.lost(key: key)) }
  }

  private func resolve(_ type: String, _ client: OpaquePointer) -> OpaquePointer? {
    avahi_service_resolver_new(
      client, interface, family, name, type, domain, family, AVAHI_LOOKUP_NO_ADDRESS,
      { _, _, _, event, _, _, _, hostName, _, port, txt, _, context in
        let entry = unwrap(context, as: AvahiEntry.self)
        entry.hasAnswered = true
        guard event == AVAHI_RESOLVER_FOUND, let hostName else { return }
        (entry.target, entry.records) = ((String(cString: hostName), port), [])
        entry.add(strings(in: txt))
      }, Unmanaged.passUnretained(self).toOpaque())
  }

  private func browseTXT(_ type: String, _ client: OpaquePointer) -> OpaquePointer? {
    var fullName = [CChar](repeating: 0, count: Int(AVAHI_DOMAIN_NAME_MAX))
    guard avahi_service_name_join(&fullName, fullName.count, name, type, domain) == 0 else {
      return nil
    }
    return avahi_record_browser_new(
      client, interface, family, fullName, UInt16(AVAHI_DNS_CLASS_IN), UInt16(AVAHI_DNS_TYPE_TXT),
      AvahiLookupFlags(0),
      { _, _, _, event, _, _, _, data, size, _, context in
        let entry = unwrap(context, as: AvahiEntry.self)
        if event != AVAHI_BROWSER_CACHE_EXHAUSTED { entry.hasAnswered = true }
        guard let txt = TXTRecord(record: .init(start: data, count: size)) else { return }
        if event == AVAHI_BROWSER_NEW { entry.add(txt) }
        if event == AVAHI_BROWSER_REMOVE { entry.remove(txt) }
      }, Unmanaged.passUnretained(self).toOpaque())
  }

  private func add(_ txt: TXTRecord) {
    records = records.suffix(Self.recordLimit - 1) + [txt]
    reportFound(txt)
  }

  /// If the newest goes, the advert has changed back to the one before.
  private func remove(_ txt: TXTRecord) {
    let wasNewest = records.last == txt
    records.removeAll { $0 == txt }
    if wasNewest { records.last.map(reportFound) }
  }

  private func add(host: String) {
    guard !hosts.contains(host), hosts.count < Self.addressLimit else { return }
    hosts.append(host)
    reportAgain()
  }

  private func remove(host: String) {
    guard let index = hosts.firstIndex(of: host) else { return }
    hosts.remove(at: index)
    report?(.lost(key: "\(host) \(key)"))
  }

  private func reportFound(_ txt: TXTRecord) {
    guard let port = target?.port else {
      return report?(.found(Sighting(key: key, name: name, address: nil, txt: txt))) ?? ()
    }
    for host in hosts {
      let address = Address(host: host, port: port)
      report?(.found(Sighting(key: "\(host) \(key)", name: name, address: address, txt: txt)))
    }
  }
}

/// From the data of an A or AAAA record that came by that interface.
func numericHost(_ record: UnsafeRawBufferPointer, on interface: AvahiIfIndex) -> String? {
  var text = [UInt8](repeating: 0, count: Int(INET6_ADDRSTRLEN))
  guard let family = [4: AF_INET, 16: AF_INET6][record.count],
    inet_ntop(family, record.baseAddress, &text, socklen_t(text.count)) != nil
  else { return nil }
  let host = String(decoding: text.prefix { $0 != 0 }, as: UTF8.self)
  return Address(host: host, port: 0).isLinkLocal ? "\(host)%\(interface)" : host
}

extension TXTRecord {
  init?(record: UnsafeRawBufferPointer) {
    var list: UnsafeMutablePointer<AvahiStringList>?
    guard let data = record.baseAddress, avahi_string_list_parse(data, record.count, &list) == 0
    else { return nil }
    defer { avahi_string_list_free(list) }
    self = strings(in: list)
  }
}

/// Avahi keeps the list in reverse.
private func strings(in list: UnsafeMutablePointer<AvahiStringList>?) -> TXTRecord {
  guard let list else { return [] }
  return sequence(first: list) { $0.pointee.next }.reversed().map {
    Array(UnsafeBufferPointer(start: avahi_string_list_get_text($0), count: $0.pointee.size))
  }
}
