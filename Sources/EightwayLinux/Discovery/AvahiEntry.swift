import CEightwayAvahi
import EightwayPlatform
import EightwayWire

/// One advert on one interface and IP version, and the Avahi object that watches it.
final class AvahiEntry {
  private enum Watcher {
    case resolver(OpaquePointer)
    case records(OpaquePointer)
  }

  private static let recordLimit = 4

  private let interface: AvahiIfIndex
  private let family: AvahiProtocol
  private let name: String
  private let domain: String
  private var report: ((DiscoveryEvent) -> Void)?
  private var watcher: Watcher?
  /// Newest last. The cache may hold several TXT records of an advert that changed quickly.
  private var sightings: [Sighting] = []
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

  /// Returns whether Avahi took the request.
  ///
  /// A resolver sticks to the first TXT record that it sees, and mDNS does not flush one that is
  /// replaced within a second. So where only the TXT matters, the records are browsed instead.
  func watch(_ request: BrowseRequest, through client: OpaquePointer) -> Bool {
    watcher =
      request.wantsAddresses
      ? resolve(request.type, client).map(Watcher.resolver)
      : browseRecords(request.type, client).map(Watcher.records)
    return watcher != nil
  }

  func stopWatching() {
    switch watcher.take() {
    case .resolver(let resolver): avahi_service_resolver_free(resolver)
    case .records(let browser): avahi_record_browser_free(browser)
    case nil: break
    }
  }

  func reportAgain() {
    for sighting in sightings { report?(.found(sighting)) }
  }

  /// Nothing more is reported of it.
  func lose() {
    if let report = report.take(), !sightings.isEmpty { report(.lost(key: key)) }
  }

  private func resolve(_ type: String, _ client: OpaquePointer) -> OpaquePointer? {
    avahi_service_resolver_new(
      client, interface, family, name, type, domain, family, AvahiLookupFlags(0),
      { _, _, _, event, _, _, _, _, address, port, txt, _, context in
        let entry = unwrap(context, as: AvahiEntry.self)
        entry.hasAnswered = true
        guard event == AVAHI_RESOLVER_FOUND, let address else { return }
        entry.sightings = []
        entry.add(strings(in: txt), at: Address(host: entry.host(address), port: port))
      }, Unmanaged.passUnretained(self).toOpaque())
  }

  private func browseRecords(_ type: String, _ client: OpaquePointer) -> OpaquePointer? {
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
        var list: UnsafeMutablePointer<AvahiStringList>?
        guard let data, avahi_string_list_parse(data, size, &list) == 0 else { return }
        defer { avahi_string_list_free(list) }
        if event == AVAHI_BROWSER_NEW { entry.add(strings(in: list), at: nil) }
        if event == AVAHI_BROWSER_REMOVE { entry.remove(strings(in: list)) }
      }, Unmanaged.passUnretained(self).toOpaque())
  }

  private func add(_ txt: TXTRecord, at address: Address?) {
    let sighting = Sighting(key: key, name: name, address: address, txt: txt)
    sightings = sightings.suffix(Self.recordLimit - 1) + [sighting]
    report?(.found(sighting))
  }

  /// If the newest goes, the advert has changed back to the one before.
  private func remove(_ txt: TXTRecord) {
    let wasNewest = sightings.last?.txt == txt
    sightings.removeAll { $0.txt == txt }
    if wasNewest, let sighting = sightings.last { report?(.found(sighting)) }
  }

  private func host(_ address: UnsafePointer<AvahiAddress>) -> String {
    var text = [UInt8](repeating: 0, count: 64)
    avahi_address_snprint(&text, text.count, address)
    let host = String(decoding: text.prefix { $0 != 0 }, as: UTF8.self)
    return host.hasPrefix("fe80:") ? "\(host)%\(interface)" : host
  }
}

/// Avahi keeps the list in reverse.
private func strings(in list: UnsafeMutablePointer<AvahiStringList>?) -> TXTRecord {
  guard let list else { return [] }
  return sequence(first: list) { $0.pointee.next }.reversed().map {
    Array(UnsafeBufferPointer(start: avahi_string_list_get_text($0), count: $0.pointee.size))
  }
}
