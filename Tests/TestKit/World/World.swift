import EightwayRouter
import EightwayWire

/// Relays, their clients, the wires between them and a clock, all in one thread and one seed.
package final class World {
  package var random: Seeded
  package private(set) var now = Instant.zero
  package private(set) var relays: [SimRelay] = []
  package private(set) var links: [SimLink] = []
  package private(set) var peers: [SimPeer] = []
  /// With those that have crashed.
  private(set) var everyPeer: [SimPeer] = []
  package private(set) var wires: [Wire] = []
  package let flow: FlowLimits
  package let audit = Audit()
  /// For files. Only a client in another language needs the real one.
  package var sha256: ([UInt8]) -> [UInt8] = ToyCryptography().sha256
  /// Given a line for each thing that an app does or sees, and for each fault.
  package var tracer: ((String) -> Void)?
  /// The most nanoseconds that a step of a relay's work takes. With 0, each turn does all there is.
  package var stepTime = 0
  /// What the relays' steps have taken so far, in nanoseconds.
  package var workTime: Int { stopwatch.time }
  private var stopwatch = (time: 0, random: Seeded(0))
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
    relays[relay].needsTurn = true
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
    key: SharedKey? = nil, pass: PassClaims? = nil, at relays: [Int] = [0]
  ) -> SimPeer {
    addPeer(
      SwiftCore(try! DisplayName(name), in: self), service: service, signer: signer, key: key,
      pass: pass,
      at: relays)
  }

  package func addPeer(
    _ client: any ClientCore, service: String = "chat", signer: ToySigner? = nil,
    key: SharedKey? = nil, pass: PassClaims? = nil, at relays: [Int] = [0]
  ) -> SimPeer {
    let peer = SimPeer(
      client, service: service, signer: signer ?? ToySigner(using: &random), key: key, pass: pass,
      in: self)
    peer.relays = relays
    audit.access.meet(peer)
    peers.append(peer)
    everyPeer.append(peer)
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
    wire.follow((client as? SimPeer)?.route ?? (client as? SimLink)?.route)
    wire.connection = router.accept(
      wire.down, from: "\((client as? SimPeer)?.host ?? "10.0.0.1"):1",
      nonce: random.bytes(Hello.nonceBytes), binding: binding,
      isLeaf: (client as? SimLink)?.isLeaf ?? false, now: now)
    wires.append(wire)
    relay.needsTurn = true
    return wire
  }

  // MARK: Running

  func readStopwatch() -> Int {
    if stepTime > 0 { stopwatch.time += stopwatch.random.int(0...stepTime) }
    return stopwatch.time
  }

  func trace(_ line: @autoclosure () -> String) { tracer?("\(now.milliseconds) \(line())") }

  /// Moves some bytes towards the relay that was dialled, and returns whether anything happened.
  @discardableResult
  package func carryUp(_ wire: Wire, atMost count: Int = .max) -> Bool {
    guard wire.up.canMove, wire.down.isReading, let connection = wire.connection,
      let router = wire.relay.router
    else { return false }
    wire.relay.needsTurn = true
    if wire.up.isEmpty {
      wire.connection = nil
      router.closed(connection, because: Failure(.unreachable, "closed"), now: now)
    } else {
      let wasBacklogged = wire.up.backlog > 0
      wire.up.take(atMost: count).withUnsafeBytes { router.receive($0, on: connection, now: now) }
      if wasBacklogged { wire.client?.drained() }
    }
    return true
  }

  @discardableResult
  package func carryDown(_ wire: Wire, atMost count: Int = .max) -> Bool {
    guard wire.down.canMove, wire.up.isReading, let client = wire.client else { return false }
    if wire.down.isEmpty {
      wire.client = nil
      client.closed(wire)
    } else {
      let wasBacklogged = wire.down.backlog > 0
      wire.down.take(atMost: count).withUnsafeBytes { client.receive($0, on: wire) }
      if wasBacklogged, let connection = wire.connection {
        wire.relay.router?.drained(connection, now: now)
        wire.relay.needsTurn = true
      }
    }
    return true
  }

  package func endRelayTurn() {
    for relay in relays { relay.needsTurn = true }
    endDueRelayTurns()
  }

  /// Lets everything happen that can without time passing.
  package func settle() {
    for peer in peers { peer.needsTurn = true }
    for relay in relays { relay.needsTurn = true }
    settleWhatIsDue()
  }

  /// Jumps from deadline to deadline, until the time is up or `isDone`.
  package func run(for interval: Interval, until isDone: () -> Bool = { false }) {
    let end = now + interval
    settle()
    while now < end, !isDone(), !isWedged {
      var next = end
      for peer in peers { next = min(next, peer.nextDeadline) }
      for link in links { next = min(next, link.nextDeadline) }
      for relay in relays { next = min(next, relay.nextDeadline) }
      for wire in wires { next = min(next, wire.up.nextArrival, wire.down.nextArrival) }
      guard next > now else {
        return audit.fail("a deadline that has passed would spin the real loop")
      }
      advance(to: next)
      settleWhatIsDue()
    }
  }

  /// One turn of every loop that has something to do. Returns whether there was any.
  @discardableResult
  package func turn() -> Bool {
    var isBusy = false
    for peer in peers {
      if peer.needsTurn { peer.endTurn() }
      if peer.datagrams?.carry(in: self) == true { peer.needsTurn = true }
      if peer.needsTurn { isBusy = true }
    }
    for wire in wires where carryUp(wire) { isBusy = true }
    if endDueRelayTurns() { isBusy = true }
    for wire in wires where carryDown(wire) { isBusy = true }
    return isBusy
  }

  /// Lets time pass with nothing else happening.
  package func skip(_ interval: Interval) { advance(to: now + interval) }

  private func advance(to time: Instant) {
    now = time
    for wire in wires {
      wire.up.advance(to: now)
      wire.down.advance(to: now)
    }
  }

  /// As in a real loop, a turn goes only to those that something has happened to, or whose deadline
  /// has come. So one that forgets to ask for a turn hangs here too.
  private func settleWhatIsDue() {
    for peer in peers where peer.nextDeadline <= now { peer.needsTurn = true }
    for relay in relays where relay.nextDeadline <= now { relay.needsTurn = true }
    for _ in 0..<100_000 {
      guard turn() else { return wires.removeAll { $0.client == nil && $0.connection == nil } }
    }
    isWedged = true
    audit.fail("traffic goes on with no time passing")
  }

  /// Returns whether there were any.
  @discardableResult
  private func endDueRelayTurns() -> Bool {
    for link in links { link.dialIfDue() }
    var isBusy = false
    for relay in relays where relay.needsTurn {
      relay.endTurn()
      isBusy = true
    }
    if isBusy { for link in links { link.noteEnding() } }
    return isBusy
  }
}
