import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire

/// Finds relays through a NATS cluster, and gives each link a tunnel with TLS inside it.
package final class NATSBackbone: Backbone, @unchecked Sendable {
  private static let crowded =
    "the limit of \(Limits.leafLinks) relays with a service in common is reached"

  package var onPartners: ([Address]) -> Void = { _ in }
  package var onProblem: (String?) -> Void = { _ in }

  private let platform = LinuxPlatform()
  private var fleet: Fleet
  private var partners: [UInt64] = []
  private var connection: NATSConnection?
  private var state = NATSConnection.State.down("connecting")
  /// The limit of the server last connected to.
  private var messageBytes = 256
  private var isCrowded = false
  private var tunnels: [UInt64: Tunnel] = [:]
  private var unflushed: Set<UInt64> = []
  /// Those that wait for an answer, or owe one.
  private var waiting: Set<UInt64> = []
  private var accept: ((Tunnel) -> Void)?
  private var alarm: (any Alarm)?
  private var nextTick = Instant.zero
  private var nextReview = Instant.never

  package init(_ plan: BackbonePlan) {
    fleet = Fleet(
      address: .random(in: 1 ... .max), services: plan.services, keys: plan.linkKeys,
      using: platform.cryptography)
    alarm = platform.loop.makeAlarm(endTurn)
    connection = NATSConnection(
      plan.settings, subjects: fleet.subjects, inbox: Fleet.inbox(of: fleet.address),
      loop: platform.loop,
      onState: { [weak self] in self?.changed(to: $0) },
      onMessage: { [weak self] in self?.receive($0) })
  }

  package var status: Status.Backbone {
    Status.Backbone(
      problem: state.problem ?? (isCrowded ? Self.crowded : nil), announced: fleet.count)
  }

  package func listen(
    presenting certificate: @escaping () -> any Certificate, accept: @escaping (any Socket) -> Void
  ) {
    self.accept = { [platform] in accept(platform.secure($0, presenting: certificate())) }
  }

  package func dial(_ partner: Address) -> any Socket {
    platform.secure(
      open(.random(in: 0 ... .max), to: partner.onBackbone, isDialling: true), presenting: nil)
  }

  package func stop() {
    for tunnel in tunnels.values { tunnel.fail("the backbone was stopped") }
    endTurn()
    announce(.retire, on: fleet.subjects)
    alarm.take()?.cancel()
    connection.take()?.close()
  }

  private func open(_ number: UInt64, to partner: UInt64, isDialling: Bool) -> Tunnel {
    let tunnel = Tunnel(to: partner, isDialling: isDialling, messageBytes: messageBytes)
    tunnels[number] = tunnel
    tunnel.onOutput = { [weak self] in
      self?.unflushed.insert(number)
      self?.alarm?.ringThisTurn()
    }
    return tunnel
  }

  private func changed(to new: NATSConnection.State) {
    guard alarm != nil else { return }
    if exchange(&state, with: new).problem != new.problem { onProblem(new.problem) }
    nextReview = min(nextReview, platform.loop.now + Fleet.interval)
    alarm?.ringThisTurn()
    guard case .up(let bytes) = new else { return }
    messageBytes = bytes
    announce(.announce, on: fleet.subjects)
    for tunnel in tunnels.values { tunnel.recover() }
  }

  private func receive(_ bytes: [UInt8]) {
    guard alarm != nil, let envelope = Envelope(bytes) else { return }
    switch (envelope.purpose, tunnels[envelope.tunnel]) {
    case (.announce, _), (.greet, _): heard(envelope)
    case (.retire, _):
      // Anyone on the broker could say this, so it ends no link that is up.
      if tunnels(to: envelope.sender).isEmpty, fleet.forget(envelope.sender) { updatePartners() }
    case (_, let tunnel?): tunnel.receive(envelope, at: platform.loop.now)
    case (.open, nil) where tunnels.count < 4 * Limits.leafLinks:
      let tunnel = open(envelope.tunnel, to: envelope.sender, isDialling: false)
      accept?(tunnel)
      tunnel.receive(envelope, at: platform.loop.now)
    case (.close, nil): break
    default:
      send(Envelope(.close, from: fleet.address, tunnel: envelope.tunnel), to: envelope.sender)
    }
  }

  private func heard(_ announcement: Envelope) {
    let (other, links) = (announcement.sender, tunnels(to: announcement.sender))
    if fleet.heard(of: other, now: platform.loop.now) { updatePartners() }
    guard announcement.purpose == .announce, other != fleet.address else { return }
    fleet.heard(on: announcement.tunnel, now: platform.loop.now)
    // It may have just come back to the broker.
    for tunnel in links { tunnel.recover() }
    // One of 0.1 forgets a relay that it does not hear, and answers only one that it did not know.
    guard !announcement.mayBeQuiet || !links.contains(where: \.isOpen) else { return }
    send(Envelope(announcement.mayBeQuiet ? .greet : .announce, from: fleet.address), to: other)
  }

  private func tunnels(to other: UInt64) -> [Tunnel] {
    tunnels.values.filter { $0.partner == other && !$0.isClosed }
  }

  private func endTurn() {
    let now = platform.loop.now
    if now >= nextReview {
      nextReview = now + Fleet.interval
      let linked = Set(tunnels.values.filter(\.isOpen).map(\.partner))
      announce(.announce, on: fleet.review(linked: linked, now: now))
      updatePartners()
    }
    if now >= nextTick {
      nextTick = (now + .milliseconds(1)).rounded(upTo: SegmentStream.tick)
      unflushed.formUnion(waiting)
      waiting.removeAll(keepingCapacity: true)
    }
    for number in unflushed {
      guard let tunnel = tunnels[number] else { continue }
      tunnel.flush(at: now) {
        send(Envelope($0, from: fleet.address, tunnel: number, $1, rider: $2), to: tunnel.partner)
      }
      if tunnel.isWaiting { waiting.insert(number) }
      if tunnel.isClosed { tunnels[number] = nil }
    }
    unflushed.removeAll(keepingCapacity: true)
    alarm?.set(to: min(nextReview, waiting.isEmpty ? .never : nextTick))
  }

  private func updatePartners() {
    if exchange(&isCrowded, with: fleet.count >= Limits.leafLinks) != isCrowded, isCrowded {
      onProblem(Self.crowded)
    }
    if exchange(&partners, with: fleet.partners) != partners {
      onPartners(partners.map(Address.init(backbone:)))
    }
  }

  private func announce(_ purpose: Envelope.Purpose, on subjects: [String]) {
    for subject in subjects {
      let envelope = Envelope(purpose, from: fleet.address, tunnel: Fleet.number(of: subject))
      connection?.publish(envelope.bytes, to: subject)
    }
  }

  private func send(_ envelope: Envelope, to partner: UInt64) {
    connection?.publish(envelope.bytes, to: Fleet.inbox(of: partner))
  }
}
