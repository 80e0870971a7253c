import EightwayClient
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayRouter
import EightwayStore
import Foundation
import Testing

import struct EightwayWire.ServiceType

/// A real relay in this process, on a loopback port.
final class TestRelay: Sendable {
  private let settings: RelaySettings
  private let certificate: any Certificate
  private let relay: Locked<Relay>
  /// It has the store, and goes when the test does.
  let folder: String

  private init(
    _ settings: RelaySettings, _ certificate: any Certificate, _ relay: Relay, folder: String
  ) {
    self.folder = folder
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
    let folder = NSTemporaryDirectory() + "eightway-\(UUID())"
    defer { try? FileManager.default.removeItem(atPath: folder) }
    let first = try await start(settings, certificate, in: folder)
    settings.listen = first.address
    let relay = TestRelay(settings, certificate, first, folder: folder)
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
    let next = try await Self.start(settings, certificate, in: folder)
    relay.withLock { $0 = next }
  }

  private static func start(
    _ settings: RelaySettings, _ certificate: any Certificate, in folder: String
  ) async throws -> Relay {
    let platform = LinuxPlatform()
    let store = StoreThread(DiskStorage(in: folder + "/store"), on: platform)
    return try await Relay.start(settings, certificate: certificate, on: platform, store: store) {
      _ in
    }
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
