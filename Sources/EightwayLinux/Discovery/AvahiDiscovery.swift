import CEightwayAvahi
import CEightwayUV
import EightwayPlatform
import EightwayWire
import Glibc

/// Avahi's calls block on D-Bus, so they run on a thread of their own, and a hung daemon stalls
/// nothing else. `wishes` and `doorbell` are shared with that thread; `handler` is the loop's.
final class AvahiDiscovery: Discovery, @unchecked Sendable {
  private struct Wishes {
    var publication: Publication?
    var need = BrowseNeed.occasional
    var isStopped = false
  }

  private static let retry = Interval.seconds(1)

  private let loop: any EventLoop
  private let wishes = Locked(Wishes())
  /// The loop's copy, since it is set on every turn.
  private var need = BrowseNeed.occasional
  private var doorbell: [Int32] = [-1, -1]
  private var handler: ((DiscoveryEvent) -> Void)?

  init(
    browsing request: BrowseRequest?, loop: any EventLoop,
    handler: @escaping (DiscoveryEvent) -> Void
  ) {
    self.loop = loop
    self.handler = handler
    guard socketpair(AF_UNIX, eightway_private_socket, 0, &doorbell) == 0 else {
      report(.unavailable(String(cString: strerror(errno))))
      return
    }
    startThread { [self] in run(browsing: request) }
  }

  deinit { for end in doorbell { close(end) } }

  func publish(_ publication: Publication) { wish { $0.publication = publication } }

  func setNeed(_ new: BrowseNeed) {
    if exchange(&need, with: new) != new { wish { $0.need = new } }
  }

  func stop() {
    handler = nil
    wish { $0.isStopped = true }
  }

  private func wish(_ change: (inout Wishes) -> Void) {
    wishes.withLock(change)
    _ = write(doorbell[1], "!", 1)
  }

  private func report(_ event: DiscoveryEvent) { loop.execute { [self] in handler?(event) } }

  private func run(browsing request: BrowseRequest?) {
    guard let poll = avahi_simple_poll_new(), let api = avahi_simple_poll_get(poll) else {
      return report(.unavailable(String(cString: strerror(errno))))
    }
    defer { avahi_simple_poll_free(poll) }
    _ = api.pointee.watch_new(
      api, doorbell[0], AVAHI_WATCH_IN,
      { _, end, _, _ in
        var rings = [UInt8](repeating: 0, count: 256)
        _ = read(end, &rings, rings.count)
      }, nil)

    var client: AvahiClient?
    var nextTry = Instant.zero
    var wasAvailable: Bool?
    while case let wishes = wishes.withLock({ $0 }), !wishes.isStopped {
      var outage: String?
      do throws(AvahiError) {
        if client == nil, loop.now >= nextTry {
          client = try AvahiClient(api, browsing: request, report: report)
        }
        if try client?.reconcile(publishing: wishes.publication, need: wishes.need, now: loop.now)
          == false
        {
          outage = "avahi-daemon is not running"
        }
      } catch {
        // The library waits for a missing daemon, but not for a missing or restarted D-Bus.
        outage = "avahi-daemon cannot be reached over the system D-Bus (\(error))"
        client.take()?.close()
        nextTry = loop.now + Self.retry
      }
      let isAvailable = client != nil && outage == nil
      if isAvailable != wasAvailable { report(outage.map { .unavailable($0) } ?? .available) }
      wasAvailable = isAvailable
      let now = loop.now
      let due = min(
        isAvailable ? client?.deadline(for: wishes.need) ?? .never : .never, now + Self.retry)
      avahi_simple_poll_iterate(poll, Int32((max(due, now) - now).milliseconds))
    }
    client?.close()
  }
}
