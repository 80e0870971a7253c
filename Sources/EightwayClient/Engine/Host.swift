import EightwayPlatform
import EightwayRelay
import EightwayRouter
import EightwayWire

/// A relay inside this process, for this client's service alone, while there is no better one.
///
/// It listens on a port that follows from the service. So apps on one machine find it even with
/// no DNS-SD, and of those that would start one at the same moment only one can.
final class Host {
  /// How long to wait for a relay before starting one. A daemon is likely to be back soon.
  private static let firstWait = 700
  private static let waitForHost = 300
  private static let waitForDaemon = 3000

  /// What the adverts of hosted relays say, if they are for this client.
  let tag: String
  /// The next is used if what has one does not answer.
  let localAddresses: [Address]
  private(set) var deadline = Instant.never
  /// Until when a daemon that advertises but has yet to answer is taken for busy, not dead.
  private(set) var patientUntil = Instant.zero

  private let settings: ConnectionSettings

  private var relay: (running: Relay, id: NodeID)?
  private var failures = 0

  init(settings: ConnectionSettings, now: Instant) {
    self.settings = settings
    tag = RelayAdvert.hosting(settings.service, key: settings.key, using: platform.cryptography)
    let digest = platform.cryptography.sha256(Array(tag.utf8))
    let first = 20_000 + (UInt16(digest[0]) << 8 | UInt16(digest[1])) % 10_000
    localAddresses = (0..<3).map { Address(host: "127.0.0.1", port: first + $0) }
    schedule(Self.firstWait, from: now)
  }

  var isHosting: Bool { relay != nil }

  func lostRelay(wasHosted: Bool, now: Instant) {
    failures = 0
    schedule(wasHosted ? Self.waitForHost : Self.waitForDaemon, from: now)
  }

  func sawDaemon(now: Instant) {
    if patientUntil == .zero { patientUntil = now + .milliseconds(Self.waitForDaemon) }
  }

  func postpone(now: Instant) { schedule(Self.waitForHost, from: now) }

  /// Its guests follow this client to the better relay.
  func welcomed(by id: NodeID) {
    deadline = .never
    if id != relay?.id { stop() }
  }

  /// Returns where the new relay is, or nil if another app on this machine got there first.
  func start(now: Instant) -> (address: Address, id: NodeID)? {
    var (relaySettings, service) = (RelaySettings(), ServicePolicy())
    service.keys = settings.key.map { [$0] } ?? []
    (relaySettings.host, relaySettings.policy.services) = (tag, [settings.service: service])
    // Hosts that start together must not spend seconds settling who keeps a name.
    relaySettings.name = DisplayName(
      shortening: "\(settings.service)-\(String(UInt32.random(in: 0 ... .max), radix: 16))")
    relaySettings.listen = Address(
      host: Address.anyHost, port: localAddresses.dropFirst(failures / 4).first?.port ?? 0)
    guard let certificate = try? platform.certificate(for: platform.makePrivateKey()),
      let running = try? Relay(relaySettings, certificate: certificate, on: platform, log: { _ in })
    else {
      failures += 1
      postpone(now: now)
      return nil
    }
    (relay, deadline) = ((running, certificate.summary.relayID), .never)
    return (
      Address(host: "127.0.0.1", port: running.address.port), certificate.summary.relayID
    )
  }

  func stop() { relay.take()?.running.stopOnLoop() }

  private func schedule(_ milliseconds: Int, from now: Instant) {
    guard settings.mayHost, relay == nil else { return }
    deadline = now + .milliseconds(.random(in: milliseconds...2 * milliseconds))
  }
}
