import CEightwayAvahi
import EightwayPlatform
import EightwayWire

/// Browses one service type, and keeps a resolver open on each advert to see it change.
final class AvahiBrowser {
  /// An advert on one interface, over one IP version.
  private final class Entry {
    unowned let browser: AvahiBrowser
    let interface: AvahiIfIndex
    let family: AvahiProtocol
    let name: String
    let domain: String
    var resolver: OpaquePointer?
    var hasAnswered = false
    var sighting: Sighting?

    init(
      _ browser: AvahiBrowser, interface: AvahiIfIndex, family: AvahiProtocol, name: String,
      domain: String
    ) {
      self.browser = browser
      self.interface = interface
      self.family = family
      self.name = name
      self.domain = domain
    }

    var key: String { "\(interface) \(family) \(domain) \(name)" }
  }

  /// The daemon allows a client 1,024 objects. Past this, the oldest resolver makes way.
  private static let resolverLimit = 900
  private static let entryLimit = 8192
  private static let repeatInterval = Interval.seconds(60)

  private let client: OpaquePointer
  private let request: BrowseRequest
  private let report: (DiscoveryEvent) -> Void
  private var entries = BoundedMap<String, Entry>(capacity: entryLimit)
  private var unresolved = BoundedMap<String, Entry>(capacity: entryLimit)
  private var resolving = BoundedMap<String, Entry>(capacity: resolverLimit)
  /// Gone, but still with a resolver whose callback names them.
  private var discarded: [Entry] = []
  private var nextRepeat = Instant.zero
  private var hasFailed = false

  init(
    client: OpaquePointer, request: BrowseRequest, report: @escaping (DiscoveryEvent) -> Void
  ) throws(AvahiError) {
    self.client = client
    self.request = request
    self.report = report
    let browser = avahi_service_browser_new(
      client, -1, -1, request.type, nil, AvahiLookupFlags(0),
      { _, interface, family, event, name, _, domain, _, context in
        let browser = unwrap(context, as: AvahiBrowser.self)
        if event == AVAHI_BROWSER_FAILURE { browser.hasFailed = true }
        guard let name, let domain else { return }
        let entry = Entry(
          browser, interface: interface, family: family, name: String(cString: name),
          domain: String(cString: domain))
        if event == AVAHI_BROWSER_NEW { browser.add(entry) }
        if event == AVAHI_BROWSER_REMOVE { browser.entries.remove(entry.key).map(browser.discard) }
      }, Unmanaged.passUnretained(self).toOpaque())
    if browser == nil { throw AvahiError(lastOf: client) }
  }

  var isBusy: Bool {
    unresolved.count > 0
      && (resolving.count < Self.resolverLimit || resolving.oldest?.value.hasAnswered == true)
  }

  func reconcile(now: Instant) throws(AvahiError) {
    if hasFailed { throw AvahiError(lastOf: client) }
    while let entry = discarded.popLast() { closeResolver(of: entry) }
    // A few at a time, so that answers are read in between.
    for _ in 0..<16 where isBusy {
      if resolving.count == Self.resolverLimit, let oldest = resolving.oldest {
        resolving.remove(oldest.key).map(closeResolver)
      }
      if let next = unresolved.oldest { try resolve(next.value) }
    }
    guard now >= nextRepeat else { return }
    nextRepeat = now + Self.repeatInterval
    for sighting in entries.values.compactMap(\.sighting) { report(.found(sighting)) }
  }

  func loseAll() {
    for sighting in entries.values.compactMap(\.sighting) { report(.lost(key: sighting.key)) }
  }

  private func add(_ entry: Entry) {
    guard entries[entry.key] == nil else { return }
    entries.insert(entry, for: entry.key).map(discard)
    unresolved.insert(entry, for: entry.key)
  }

  private func discard(_ entry: Entry) {
    unresolved.remove(entry.key)
    if resolving.remove(entry.key) != nil { discarded.append(entry) }
    if entry.sighting.take() != nil { report(.lost(key: entry.key)) }
  }

  private func closeResolver(of entry: Entry) {
    if let resolver = entry.resolver.take() { avahi_service_resolver_free(resolver) }
  }

  private func resolve(_ entry: Entry) throws(AvahiError) {
    unresolved.remove(entry.key)
    entry.resolver = avahi_service_resolver_new(
      client, entry.interface, entry.family, entry.name, request.type, entry.domain, entry.family,
      request.wantsAddresses ? AvahiLookupFlags(0) : AVAHI_LOOKUP_NO_ADDRESS,
      { _, _, _, event, _, _, _, _, address, port, txt, _, context in
        let entry = unwrap(context, as: Entry.self)
        entry.hasAnswered = true
        guard event == AVAHI_RESOLVER_FOUND else { return }
        entry.browser.found(entry, address: address, port: port, txt: txt)
      }, Unmanaged.passUnretained(entry).toOpaque())
    if entry.resolver != nil {
      resolving.insert(entry, for: entry.key)
    } else if case let error = AvahiError(lastOf: client), error.isOutage {
      throw error
    }
  }

  private func found(
    _ entry: Entry, address: UnsafePointer<AvahiAddress>?, port: UInt16,
    txt: UnsafeMutablePointer<AvahiStringList>?
  ) {
    guard entries[entry.key] === entry else { return }
    var strings: TXTRecord = []
    var item = txt
    while let current = item {
      let text = avahi_string_list_get_text(current)
      strings.append(Array(UnsafeBufferPointer(start: text, count: current.pointee.size)))
      item = current.pointee.next
    }
    let host = address.map { Self.host($0, on: entry.interface) }
    // Avahi keeps the list in reverse.
    let sighting = Sighting(
      key: entry.key, address: host.map { Address(host: $0, port: port) }, txt: strings.reversed())
    entry.sighting = sighting
    report(.found(sighting))
  }

  private static func host(_ address: UnsafePointer<AvahiAddress>, on interface: AvahiIfIndex)
    -> String
  {
    var text = [UInt8](repeating: 0, count: 64)
    avahi_address_snprint(&text, text.count, address)
    let host = String(decoding: text.prefix { $0 != 0 }, as: UTF8.self)
    return host.hasPrefix("fe80:") ? "\(host)%\(interface)" : host
  }
}
