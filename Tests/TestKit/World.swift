import EightwayRouter
import EightwayWire

/// Relays, their clients, the wires between them and a clock, all in one thread and one seed.
package final class World {
  package var random: Seeded
  package private(set) var now = Instant.zero
  package private(set) var relays: [SimRelay] = []
  package private(set) var links: [SimLink] = []
  package private(set) var peers: [SimPeer] = []
  package private(set) var wires: [Wire] = []
  package let flow: FlowLimits
  package let audit = Audit()
  private var isWedged = false
  let binding: [UInt8] = [1, 2, 3]

  /// It starts with one relay.
  package init(seed: UInt64 = 1, policy: Policy = Policy(), flow: FlowLimits = FlowLimits()) {
    random = Seeded(seed)
    self.flow = flow
    addRelay(policy)
  }

  // MARK: Relays

  /// That of the first relay, which in most stories is the only one.
  package var router: Router? { relays[0].router }

  package func startRelay() { relays[0].start() }
  package func killRelay() { relays[0].kill() }
  package func advertise(_ txt: TXTRecord, at relay: Int = 0) {
    relays[relay].router?.discovered(txt, now: now)
  }

  package func addRelay(_ policy: Policy) {
    relays.append(SimRelay(number: relays.count, policy: policy, in: self))
  }

  package func link(_ from: Int, to: Int, isLeaf: Bool = false) {
    links.append(SimLink(from: relays[from], to: relays[to], isLeaf: isLeaf, in: self))
  }

  // MARK: Clients

  /// `relays` are those that it dials, in failover order.
  package func addPeer(
    _ name: String = "peer", service: String = "chat", signer: ToySigner? = nil,
    key: SharedKey? = nil, at relays: [Int] = [0]
  ) -> SimPeer {
    let peer = SimPeer(
      name, service: service, signer: signer ?? ToySigner(using: &random), key: key, in: self)
    peer.relays = relays
    peers.append(peer)
    return peer
  }

  /// A new peer that has joined `path`, with everything settled.
  @discardableResult
  package func seat(_ name: String, in path: String = "chat", at relays: [Int] = [0]) -> SimSeat {
    let seat = addPeer(name, service: path.pathParts[0], at: relays).join(path)
    settle()
    return seat
  }

  /// The process dies, or its host does if `silently`.
  package func crash(_ peer: SimPeer, silently: Bool = false) {
    peers.removeAll { $0 === peer }
    peer.crash(silently: silently)
  }

  func dial(_ relay: SimRelay, from client: any Endpoint) -> Wire? {
    guard relay.isListening, let router = relay.router else { return nil }
    let wire = Wire(
      client: client, relay: relay,
      kernelBuffer: client is SimLink ? flow.linkQueue : flow.congestion)
    wire.connection = router.accept(
      wire.down, from: "\((client as? SimPeer)?.host ?? "10.0.0.1"):1",
      nonce: random.bytes(Hello.nonceBytes), binding: binding,
      isLeaf: (client as? SimLink)?.isLeaf ?? false, now: now)
    wires.append(wire)
    return wire
  }

  // MARK: Running

  /// Moves some bytes towards the relay that was dialled, and returns whether anything happened.
  @discardableResult
  package func carryUp(_ wire: Wire, atMost count: Int = .max) -> Bool {
    guard wire.up.canMove, let connection = wire.connection, let router = wire.relay.router else {
      return false
    }
    if wire.up.isEmpty {
      wire.connection = nil
      router.closed(connection, because: Failure(.unreachable, "closed"), now: now)
    } else {
      wire.up.take(atMost: count).withUnsafeBytes { router.receive($0, on: connection, now: now) }
      wire.client?.drained()
    }
    return true
  }

  @discardableResult
  package func carryDown(_ wire: Wire, atMost count: Int = .max) -> Bool {
    guard wire.down.canMove, let client = wire.client else { return false }
    if wire.down.isEmpty {
      wire.client = nil
      client.closed(wire)
    } else {
      wire.down.take(atMost: count).withUnsafeBytes { client.receive($0, on: wire) }
      if let connection = wire.connection { wire.relay.router?.drained(connection) }
    }
    return true
  }

  package func endRelayTurn() {
    for link in links { link.dialIfDue() }
    for relay in relays { relay.endTurn() }
    for link in links { link.noteEnding() }
  }

  /// Lets everything happen that can without time passing.
  package func settle() {
    for _ in 0..<100_000 {
      var isBusy = false
      for peer in peers where peer.endTurn() { isBusy = true }
      for wire in wires where carryUp(wire) { isBusy = true }
      endRelayTurn()
      for wire in wires where carryDown(wire) { isBusy = true }
      guard !isBusy, !wires.contains(where: { $0.up.canMove && $0.connection != nil }) else {
        continue
      }
      return wires.removeAll { $0.client == nil && $0.connection == nil }
    }
    isWedged = true
    audit.fail("traffic goes on with no time passing")
  }

  /// Jumps from deadline to deadline, until the time is up or `isDone`.
  package func run(for interval: Interval, until isDone: () -> Bool = { false }) {
    let end = now + interval
    settle()
    while now < end, !isDone(), !isWedged {
      let deadlines =
        peers.map(\.nextDeadline) + links.map(\.nextDeadline)
        + relays.compactMap(\.router?.nextDeadline)
      let next = deadlines.reduce(end, min)
      guard next > now else {
        return audit.fail("a deadline that has passed would spin the real loop")
      }
      now = next
      settle()
    }
  }

  /// Lets time pass with nothing else happening.
  package func skip(_ interval: Interval) { now = now + interval }
}
