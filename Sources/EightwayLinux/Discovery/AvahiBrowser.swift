import CEightwayAvahi
import EightwayPlatform
import EightwayWire

/// Browses one service type, and watches as many of its adverts for changes as Avahi allows.
final class AvahiBrowser {
  /// The daemon allows a client 1,024 objects. Past this, the oldest watch makes way.
  private static let objectLimit = 900
  private static let entryLimit = 8192
  private static let repeatInterval = Interval.seconds(60)

  private let client: OpaquePointer
  private let request: BrowseRequest
  private let report: (DiscoveryEvent) -> Void
  private var entries = BoundedMap<String, AvahiEntry>(capacity: entryLimit)
  private var unwatched = BoundedMap<String, AvahiEntry>(capacity: entryLimit)
  private let watchLimit: Int
  private var watched = BoundedMap<String, AvahiEntry>(capacity: objectLimit)
  /// Gone, but still with a watch whose callback names them.
  private var discarded: [AvahiEntry] = []
  private var nextRepeat = Instant.zero
  private var hasFailed = false

  init(
    client: OpaquePointer, request: BrowseRequest, report: @escaping (DiscoveryEvent) -> Void
  ) throws(AvahiError) {
    self.client = client
    self.request = request
    self.report = report
    watchLimit = Self.objectLimit / (request.wantsAddresses ? 2 : 1)
    let browser = avahi_service_browser_new(
      client, -1, -1, request.type, nil, AvahiLookupFlags(0),
      { _, interface, family, event, name, _, domain, _, context in
        let browser = unwrap(context, as: AvahiBrowser.self)
        if event == AVAHI_BROWSER_FAILURE { browser.hasFailed = true }
        guard let name, let domain else { return }
        let entry = AvahiEntry(
          interface: interface, family: family, name: String(cString: name),
          domain: String(cString: domain), report: browser.report)
        if event == AVAHI_BROWSER_NEW { browser.add(entry) }
        if event == AVAHI_BROWSER_REMOVE { browser.entries.remove(entry.key).map(browser.discard) }
      }, Unmanaged.passUnretained(self).toOpaque())
    if browser == nil { throw AvahiError(lastOf: client) }
  }

  var isBusy: Bool {
    unwatched.count > 0
      && (watched.count < watchLimit || watched.oldest?.value.hasAnswered == true)
  }

  func reconcile(now: Instant) throws(AvahiError) {
    if hasFailed { throw AvahiError(lastOf: client) }
    while let entry = discarded.popLast() { entry.stopWatching() }
    // A few at a time, so that answers are read in between.
    for _ in 0..<16 where isBusy {
      if watched.count == watchLimit, let oldest = watched.oldest {
        watched.remove(oldest.key)?.stopWatching()
      }
      if let next = unwatched.oldest { try watch(next.value) }
    }
    if request.wantsAddresses {
      for entry in watched.values { entry.followHost(through: client) }
    }
    guard now >= nextRepeat else { return }
    nextRepeat = now + Self.repeatInterval
    for entry in entries.values { entry.reportAgain() }
  }

  /// The adverts that have been reported with an address.
  var resolvedNames: Set<String> { Set(entries.values.filter(\.hasAddress).map(\.name)) }

  func loseAll() {
    for entry in entries.values { entry.lose() }
  }

  private func add(_ entry: AvahiEntry) {
    guard entries[entry.key] == nil else { return }
    entries.insert(entry, for: entry.key).map(discard)
    unwatched.insert(entry, for: entry.key)
  }

  private func discard(_ entry: AvahiEntry) {
    unwatched.remove(entry.key)
    if watched.remove(entry.key) != nil { discarded.append(entry) }
    entry.lose()
  }

  private func watch(_ entry: AvahiEntry) throws(AvahiError) {
    unwatched.remove(entry.key)
    if entry.watch(request, through: client) {
      watched.insert(entry, for: entry.key)
    } else if case let error = AvahiError(lastOf: client), error.isOutage {
      throw error
    }
  }
}
