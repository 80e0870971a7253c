import EightwayPeerCore
import EightwayWire

/// A simulated client: the real handshake and `PeerCore`, with the simplest dialling.
package final class SimPeer: Endpoint {
  private enum Link {
    case down(retry: Instant)
    case handshaking(Wire, ClientHandshake, deadline: Instant)
    case up(Wire)
  }

  package let core: PeerCore
  package let signer: ToySigner
  package private(set) var seats: [SimSeat] = []
  package private(set) var refusal: Failure?
  package private(set) var dials = 0
  /// While false it makes no new connection.
  package var mayDial = true
  /// In failover order.
  package var relays = [0]
  package var host = "10.0.0.1"
  package private(set) var hasCrashed = false

  unowned let world: World
  var waiting: [Ticket: (Failure?) -> Void] = [:]
  private let credentials: Credentials
  private var link = Link.down(retry: .zero)

  init(_ name: String, service: String, signer: ToySigner, key: SharedKey?, in world: World) {
    self.world = world
    self.signer = signer
    credentials = Credentials(
      service: try! ServiceType(service), signer: signer, key: key, cryptography: ToyCryptography())
    core = PeerCore(name: try! DisplayName(name), run: world.random.next(), flow: world.flow)
  }

  package var id: NodeID { signer.id }

  package var wire: Wire? {
    switch link {
    case .down: nil
    case .handshaking(let wire, _, _), .up(let wire): wire
    }
  }

  @discardableResult
  package func join(_ path: String = "chat") -> SimSeat { join(try! JoinPath(path)) }

  /// For the reserved sessions.
  @discardableResult
  package func join(_ name: Label, checksTrust: Bool = false) -> SimSeat {
    join(JoinPath(name, of: credentials.service), checksTrust: checksTrust)
  }

  private func join(_ path: JoinPath, checksTrust: Bool = false) -> SimSeat {
    let life = world.random.next()
    var options = LifeOptions()
    options.checksTrust = checksTrust
    let seat = SimSeat(
      core.join(path, life: life, options: options).session, life: Life(peer: id, number: life),
      of: self)
    seats.append(seat)
    return seat
  }

  package func setInfo(_ pairs: [String: String]) { core.setInfo(try! PeerInfo(pairs)) }

  /// Loses its connection, and makes no other until `comeBack`.
  package func goAway() {
    mayDial = false
    wire?.cut()
  }

  package func comeBack() { mayDial = true }

  /// Dials again while the old connection still stands.
  package func redial() {
    let running = relays.map { world.relays[$0] }.first(where: \.isListening)
    guard refusal == nil, let wire = running.flatMap({ world.dial($0, from: self) }) else { return }
    if case .handshaking(let old, _, _) = link { old.up.close() }
    dials += 1
    let handshake = ClientHandshake(
      credentials, nonce: world.random.bytes(Hello.nonceBytes), binding: world.binding,
      over: wire.up)
    link = .handshaking(wire, handshake, deadline: world.now + .seconds(3))
  }

  /// Returns whether the app has left the core more to do.
  @discardableResult
  package func endTurn() -> Bool {
    let now = world.now
    if let loss = core.endTurn(now: now), case .up = link {
      drop(loss.failure, mayRetry: loss.mayRetry)
    }
    switch link {
    case .down(let retry) where mayDial && now >= retry:
      link = .down(retry: now + .milliseconds(world.random.int(50...500)))
      redial()
    case .handshaking(_, _, let deadline) where now >= deadline:
      relays.append(relays.removeFirst())
      drop(Failure(.timeout, "no answer"), mayRetry: true)
    default:
      break
    }
    for completion in core.takeCompletions() {
      waiting.removeValue(forKey: completion.ticket)?(completion.failure)
    }
    for seat in seats where seat.isReading { seat.read() }
    for stream in seats.flatMap(\.streams) { stream.advance() }
    return core.wantsTurn
  }

  var nextDeadline: Instant {
    switch link {
    case .down(let retry): min(core.nextDeadline, mayDial ? retry : .never)
    case .handshaking(_, _, let deadline): min(core.nextDeadline, deadline)
    case .up: core.nextDeadline
    }
  }

  func crash(silently: Bool) {
    hasCrashed = true
    for wire in world.wires where wire.client === self {
      wire.client = nil
      if !silently { wire.up.close() }
    }
  }

  package func receive(_ bytes: UnsafeRawBufferPointer, on wire: Wire) {
    guard wire === self.wire else { return }
    guard case .handshaking(_, var handshake, let deadline) = link else {
      return core.receive(bytes, now: world.now)
    }
    switch handshake.receive(bytes, over: wire.up) {
    case nil:
      link = .handshaking(wire, handshake, deadline: deadline)
    case .welcomed(let terms):
      link = .up(wire)
      core.attach(wire.up, terms: terms, now: world.now)
    case .refused(let failure, let mayRetry):
      drop(failure, mayRetry: mayRetry)
    }
  }

  package func closed(_ wire: Wire) {
    guard wire === self.wire else { return }
    let failure = Failure(.unreachable, "closed")
    if case .up = link {
      core.closed(failure, now: world.now)
    } else {
      drop(failure, mayRetry: true)
    }
  }

  private func drop(_ failure: Failure, mayRetry: Bool) {
    wire?.up.close()
    link = .down(retry: mayRetry ? world.now + .milliseconds(world.random.int(1...300)) : .never)
    if failure.reason == .protocolError { world.audit.fail("protocol violation: \(failure)") }
    guard !mayRetry else { return }
    refusal = failure
    core.fail(failure)
  }
}
