import CEightwayAvahi
import EightwayPlatform
import EightwayWire

/// Keeps one advert published, under another name if its own is taken.
final class AvahiPublisher {
  private static let retry = Interval.seconds(5)

  private let client: OpaquePointer
  private let report: (DiscoveryEvent) -> Void
  private var group: OpaquePointer?
  /// What the daemon has been given, even if it refused.
  private var current: Publication?
  /// When to ask again, since it may only have been at a limit.
  private var refusal: (cause: String, retry: Instant)?
  private var name = ""
  private let reminder: AvahiReminder
  private var isEstablished = false
  private var news: AvahiEntryGroupState?

  init(client: OpaquePointer, report: @escaping (DiscoveryEvent) -> Void) {
    self.client = client
    self.report = report
    reminder = AvahiReminder(client: client)
  }

  func reconcile(_ wanted: Publication?, now: Instant) throws(AvahiError) {
    do throws(AvahiError) {
      if let (cause, retry) = refusal, now >= retry {
        (current, refusal) = (nil, (cause, .never))
      }
      let news = news.take()
      if let news { isEstablished = news == AVAHI_ENTRY_GROUP_ESTABLISHED }
      if wanted != current || !isEstablished { reminder.stop() }
      if wanted != current {
        try replace(with: wanted, hasCollided: news == AVAHI_ENTRY_GROUP_COLLISION)
      } else if news == AVAHI_ENTRY_GROUP_COLLISION, let wanted {
        rename()
        try commit(wanted)
      }
      if news == AVAHI_ENTRY_GROUP_ESTABLISHED {
        refusal = nil
        report(.published(as: name))
      }
      // Only relays are looked for from afar, and there are few of them.
      if isEstablished, let wanted, wanted.type == RelayAdvert.type, !wanted.isLocalOnly {
        reminder.remind(of: name, type: wanted.type, now: now)
      }
      if news == AVAHI_ENTRY_GROUP_FAILURE { throw AvahiError(lastOf: client) }
    } catch {
      if error.isOutage { throw error }
      if refusal?.cause != error.description { report(.notPublished(error.description)) }
      refusal = (error.description, now + Self.retry)
    }
  }

  private func replace(with wanted: Publication?, hasCollided: Bool) throws(AvahiError) {
    let old = current
    current = wanted
    guard let wanted else {
      if let group { try AvahiError.check(avahi_entry_group_reset(group)) }
      return
    }
    guard let group, let old, !hasCollided,
      (old.name, old.type, old.port) == (wanted.name, wanted.type, wanted.port)
    else {
      name = wanted.name
      return try commit(wanted)
    }
    // In place, so that browsers see a change and not a peer lost and found.
    try AvahiError.check(
      withTXT(of: wanted) {
        avahi_entry_group_update_service_txt_strlst(
          group, interface(for: wanted), -1, AvahiPublishFlags(0), name, wanted.type, nil, $0)
      })
  }

  private func commit(_ wanted: Publication) throws(AvahiError) {
    isEstablished = false
    if group == nil {
      group = avahi_entry_group_new(
        client, { _, state, context in unwrap(context, as: AvahiPublisher.self).news = state },
        Unmanaged.passUnretained(self).toOpaque())
    }
    guard let group else { throw AvahiError(lastOf: client) }
    try AvahiError.check(avahi_entry_group_reset(group))
    let host = try addHost(of: wanted, to: group)
    var result: Int32
    var tries = 0
    repeat {
      // A name that another program on this host holds is refused at once.
      if tries > 0 { rename() }
      tries += 1
      result = withTXT(of: wanted) {
        avahi_entry_group_add_service_strlst(
          group, interface(for: wanted), -1, AvahiPublishFlags(0), name, wanted.type, nil, host,
          wanted.port, $0)
      }
    } while result == AVAHI_ERR_COLLISION && tries < 100
    try AvahiError.check(result)
    try AvahiError.check(avahi_entry_group_commit(group))
  }

  /// The host's own name would lead to all of its addresses, so a listener on just one gets a name
  /// of its own. Nobody else on the link has that address and port, so it needs no probing.
  private func addHost(of wanted: Publication, to group: OpaquePointer) throws(AvahiError)
    -> String?
  {
    var address = AvahiAddress()
    guard let only = wanted.onlyAt, !only.isLoopback,
      avahi_address_parse(only.bareHost, -1, &address) != nil
    else { return nil }
    let label = only.bareHost.map { $0.isHexDigit ? String($0) : "-" }.joined()
    let host = "eightway-\(label)-\(only.port).local"
    let flags = AVAHI_PUBLISH_NO_REVERSE.rawValue | AVAHI_PUBLISH_NO_PROBE.rawValue
    try AvahiError.check(
      avahi_entry_group_add_address(
        group, interface(for: wanted), -1, AvahiPublishFlags(flags), host, &address))
    return host
  }

  /// Hosts that lose a name together would all try the same next one, again and again. So after the
  /// first alternative each skips ahead by chance.
  private func rename() {
    for _ in 0..<(name == current?.name ? 1 : .random(in: 1...30)) {
      guard let next = avahi_alternative_service_name(name) else { return }
      name = String(cString: next)
      avahi_free(next)
    }
  }

  private func interface(for publication: Publication) -> AvahiIfIndex {
    guard let only = publication.onlyAt else { return -1 }
    let name =
      only.isLoopback
      ? "lo"
      : only.host.split(separator: "%").dropFirst().first.map(String.init)
        ?? LinuxPlatform().addresses.first { $0.host == only.host }?.interface
    let index = name.map { if_nametoindex($0) } ?? 0
    return index == 0 ? -1 : AvahiIfIndex(index)
  }

  private func withTXT(
    of publication: Publication, _ body: (UnsafeMutablePointer<AvahiStringList>?) -> Int32
  ) -> Int32 {
    let list = publication.txt.reduce(nil) { avahi_string_list_add_arbitrary($0, $1, $1.count) }
    defer { avahi_string_list_free(list) }
    return body(list)
  }
}
