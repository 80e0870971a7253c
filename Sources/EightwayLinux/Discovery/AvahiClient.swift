import CEightwayAvahi
import EightwayPlatform
import EightwayWire

struct AvahiError: Error, CustomStringConvertible {
  let code: Int32

  init(code: Int32) { self.code = code }

  init(lastOf client: OpaquePointer) { code = avahi_client_errno(client) }

  static func check(_ result: Int32) throws(AvahiError) {
    if result < 0 { throw AvahiError(code: result) }
  }

  /// Whether the daemon is gone or unresponsive, as opposed to having turned a request down.
  var isOutage: Bool {
    [
      AVAHI_ERR_DBUS_ERROR, AVAHI_ERR_DISCONNECTED, AVAHI_ERR_NO_DAEMON, AVAHI_ERR_TIMEOUT,
      AVAHI_ERR_BAD_STATE,
    ].contains(Int(code))
  }

  var description: String { String(cString: avahi_strerror(code)) }
}

/// One connection to the daemon. Avahi calls back from inside its own functions, so callbacks
/// only take notes, and `reconcile` acts on them.
final class AvahiClient {
  private let raw: OpaquePointer
  private let request: BrowseRequest?
  private let report: (DiscoveryEvent) -> Void
  private let publisher: AvahiPublisher
  private var browser: AvahiBrowser?
  private var directQuery: DirectQuery?
  private let poll: UnsafePointer<AvahiPoll>
  private var hostName: String?

  init(
    _ poll: UnsafePointer<AvahiPoll>, browsing request: BrowseRequest?,
    report: @escaping (DiscoveryEvent) -> Void
  ) throws(AvahiError) {
    var code: Int32 = 0
    guard let raw = avahi_client_new(poll, AVAHI_CLIENT_NO_FAIL, { _, _, _ in }, nil, &code) else {
      throw AvahiError(code: code)
    }
    (self.raw, self.poll) = (raw, poll)
    self.request = request
    self.report = report
    publisher = AvahiPublisher(client: raw, report: report)
  }

  /// When `reconcile` has more to do.
  func deadline(for need: BrowseNeed) -> Instant {
    browser?.isBusy == true ? .zero : directQuery?.nextRound(for: need) ?? .never
  }

  /// Brings the daemon in line with what is wanted. Returns false while there is no daemon.
  func reconcile(publishing publication: Publication?, need: BrowseNeed, now: Instant)
    throws(AvahiError) -> Bool
  {
    let state = avahi_client_get_state(raw)
    if state == AVAHI_CLIENT_FAILURE { throw AvahiError(lastOf: raw) }
    if state == AVAHI_CLIENT_CONNECTING { return false }
    // If the bus goes during a call, the state may never say so. This is answered from memory, but
    // only while the bus is there.
    guard avahi_client_get_version_string(raw) != nil else { throw AvahiError(lastOf: raw) }
    // While the daemon is settling on a host name, nothing may be published.
    try publisher.reconcile(state == AVAHI_CLIENT_S_RUNNING ? publication : nil, now: now)
    // The library remembers the name until the daemon starts settling on another.
    if request == nil, publication == nil, state == AVAHI_CLIENT_S_RUNNING,
      let name = avahi_client_get_host_name_fqdn(raw).map({ String(cString: $0) }),
      exchange(&hostName, with: name) != name
    {
      report(.named(name))
    }
    if browser == nil, let request {
      browser = try AvahiBrowser(client: raw, request: request, report: report)
      if request.wantsAddresses {
        directQuery = DirectQuery(for: request.type, poll: poll, now: now, report: report)
      }
    }
    try browser?.reconcile(now: now)
    directQuery?.reconcile(known: browser?.resolvedNames ?? [], need: need, now: now)
    return true
  }

  /// Frees the entry group, the browser and its watches too.
  func close() {
    avahi_client_free(raw)
    browser?.loseAll()
    directQuery?.close()
  }
}
