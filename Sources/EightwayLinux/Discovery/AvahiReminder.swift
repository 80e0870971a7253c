import CEightwayAvahi
import EightwayPlatform
import EightwayWire

/// Announces an advert again every few seconds. Browsers ask ever more rarely, so two networks
/// that come into range of each other would otherwise take minutes to notice.
///
/// Avahi has no call for that. But it announces a second copy of the advert's pointer record, and
/// says no goodbye for that while the first stands.
final class AvahiReminder {
  private static let interval = Interval.seconds(3)
  /// Avahi's own for a service.
  private static let lifetime: UInt32 = 75 * 60

  private let client: OpaquePointer
  private var group: OpaquePointer?
  private var next = Instant.zero

  init(client: OpaquePointer) { self.client = client }

  func remind(of name: String, type: String, now: Instant) {
    guard now >= next else { return }
    next = now + Self.interval
    // A new group each time, since Avahi holds back one that is committed often.
    stop()
    group = avahi_entry_group_new(client, nil, nil)
    guard let group else { return }
    let labels = [name] + type.split(separator: ".").map(String.init) + ["local", ""]
    let target = labels.flatMap { [UInt8(truncatingIfNeeded: $0.utf8.count)] + $0.utf8 }
    let status = avahi_entry_group_add_record(
      group, -1, -1, AvahiPublishFlags(0), type + ".local", UInt16(AVAHI_DNS_CLASS_IN),
      UInt16(AVAHI_DNS_TYPE_PTR), Self.lifetime, target, target.count)
    if status == 0 { avahi_entry_group_commit(group) }
  }

  func stop() { _ = group.take().map(avahi_entry_group_free) }
}
