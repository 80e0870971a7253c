import EightwayClient
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayRouter
import Testing

import struct EightwayWire.ServiceType

/// A real relay in this process, on a loopback port.
final class TestRelay: Sendable {
  private let settings: RelaySettings
  private let certificate: any Certificate
  private let relay: Locked<Relay>

  private init(_ settings: RelaySettings, _ certificate: any Certificate, _ relay: Relay) {
    self.settings = settings
    self.certificate = certificate
    self.relay = Locked(relay)
  }

  /// On a slow machine no reader is then taken for stuck, and no seat is lost.
  static var patient: Policy {
    var (policy, service) = (Policy(), ServicePolicy())
    (service.patience, service.terms.grace) = (.seconds(600), .seconds(600))
    policy.services = [try! ServiceType("chat"): service]
    return policy
  }

  static func run(
    host: String = "127.0.0.1", policy: Policy = Policy(), _ test: (TestRelay) async throws -> Void
  ) async throws {
    let platform = LinuxPlatform()
    var settings = RelaySettings()
    (settings.listen, settings.usesDiscovery, settings.policy) = (
      Address(host: host, port: 0), false, policy
    )
    let certificate = try platform.certificate(for: platform.makePrivateKey())
    let first = try await Relay.start(settings, certificate: certificate, on: platform) { _ in }
    settings.listen = first.address
    let relay = TestRelay(settings, certificate, first)
    await #expect(throws: Never.self) { try await test(relay) }
    await relay.stop()
  }

  var id: String { certificate.summary.relayID.description }

  var options: JoinOptions {
    JoinOptions(relays: [settings.listen.description], publishesInfo: false, timeout: .seconds(60))
  }

  func join(_ name: String, _ path: String = "chat") async throws -> Session {
    try await Peer(name: name).join(path, options: options)
  }

  func stop() async { await relay.withLock { $0 }.stop() }

  func restart() async throws {
    await stop()
    let next = try await Relay.start(settings, certificate: certificate, on: LinuxPlatform()) {
      _ in
    }
    relay.withLock { $0 = next }
  }
}

extension Session {
  /// Reads events up to the first that `pick` makes something of.
  @discardableResult
  func next<Value>(_ pick: (Event) -> Value?) async throws -> Value {
    for try await event in events { if let value = pick(event) { return value } }
    throw CancellationError()
  }

  func nextMessage() async throws -> Message {
    try await next { if case .message(let message) = $0 { message } else { nil } }
  }

  func nextDeparture() async throws -> Reason {
    try await next { if case .left(_, let reason) = $0 { reason } else { nil } }
  }

  @discardableResult
  func nextJoiner() async throws -> Member {
    try await next { if case .joined(let member) = $0 { member } else { nil } }
  }
}

func reason(of work: () async throws -> some Any) async -> EightwayClient.Reason? {
  await #expect(throws: EightwayError.self) { _ = try await work() }?.reason
}
