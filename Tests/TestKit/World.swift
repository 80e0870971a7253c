import EightwayRouter
import EightwayWire

/// A relay, its clients, the wires between them and a clock, all in one thread and one seed.
package final class World {
  package var random: Seeded
  package private(set) var now = Instant.zero
  package private(set) var router: Router?
  package private(set) var peers: [SimPeer] = []
  package private(set) var wires: [Wire] = []
  package private(set) var notices: [Notice] = []
  package var policy: Policy
  package let flow: FlowLimits
  package let audit = Audit()
  let binding: [UInt8] = [1, 2, 3]

  package init(seed: UInt64 = 1, policy: Policy = Policy(), flow: FlowLimits = FlowLimits()) {
    random = Seeded(seed)
    self.policy = policy
    self.flow = flow
    startRelay()
  }

  // MARK: The relay

  package func startRelay() {
    router = Router(policy: policy, run: random.next(), cryptography: ToyCryptography(), flow: flow)
  }

  /// As `kill -9` does. What it had written may still arrive; what it had not read is lost.
  package func killRelay() {
    for wire in wires {
      wire.connection = nil
      wire.up.discard()
      wire.down.close()
    }
    router = nil
  }

  package func advertise(_ txt: TXTRecord) { router?.discovered(txt, now: now) }

  // MARK: Clients

  package func addPeer(
    _ name: String = "peer", service: String = "chat", signer: ToySigner? = nil,
    key: SharedKey? = nil
  ) -> SimPeer {
    let peer = SimPeer(
      name, service: service, signer: signer ?? ToySigner(using: &random), key: key, in: self)
    peers.append(peer)
    return peer
  }

  /// A new peer that has joined `path`, with everything settled.
  @discardableResult
  package func seat(_ name: String, in path: String = "chat") -> SimSeat {
    let seat = addPeer(name, service: path.pathParts[0]).join(path)
    settle()
    return seat
  }

  /// The process dies, or its host does if `silently`.
  package func crash(_ peer: SimPeer, silently: Bool = false) {
    peers.removeAll { $0 === peer }
    peer.crash(silently: silently)
  }

  func dial(from client: any Endpoint) -> Wire? {
    guard let router else { return nil }
    let wire = Wire(client: client, kernelBuffer: flow.congestion)
    wire.connection = router.accept(
      wire.down, from: "wire", nonce: random.bytes(Hello.nonceBytes), binding: binding, now: now)
    wires.append(wire)
    return wire
  }

  // MARK: Running

  /// Moves some bytes towards the relay, and returns whether anything happened.
  @discardableResult
  package func carryUp(_ wire: Wire, atMost count: Int = .max) -> Bool {
    guard !wire.up.isStalled, let connection = wire.connection else { return false }
    if !wire.up.isEmpty {
      wire.up.take(atMost: count).withUnsafeBytes { router?.receive($0, on: connection, now: now) }
    } else if wire.up.isClosed {
      wire.connection = nil
      router?.closed(connection, now: now)
    } else {
      return false
    }
    return true
  }

  @discardableResult
  package func carryDown(_ wire: Wire, atMost count: Int = .max) -> Bool {
    guard !wire.down.isStalled, let client = wire.client else { return false }
    if !wire.down.isEmpty {
      wire.down.take(atMost: count).withUnsafeBytes { client.receive($0, on: wire) }
      if let connection = wire.connection { router?.drained(connection) }
    } else if wire.down.isClosed {
      wire.client = nil
      client.closed(wire)
    } else {
      return false
    }
    return true
  }

  package func endRelayTurn() {
    router?.endTurn(now: now)
    notices += router?.takeNotices() ?? []
  }

  /// Lets everything happen that can without time passing.
  package func settle() {
    var isBusy = true
    while isBusy {
      isBusy = false
      for peer in peers where peer.endTurn() { isBusy = true }
      for wire in wires where carryUp(wire) { isBusy = true }
      endRelayTurn()
      for wire in wires where carryDown(wire) { isBusy = true }
    }
    wires.removeAll { $0.client == nil && $0.connection == nil }
  }

  /// Jumps from deadline to deadline, until the time is up or `isDone`.
  package func run(for interval: Interval, until isDone: () -> Bool = { false }) {
    let end = now + interval
    settle()
    while now < end, !isDone() {
      let next = peers.reduce(router?.nextDeadline ?? .never) { min($0, $1.nextDeadline) }
      precondition(next > now, "a deadline that has passed would spin the real loop")
      now = min(next, end)
      settle()
    }
  }

  /// Lets time pass with nothing else happening.
  package func skip(_ interval: Interval) { now = now + interval }
}
