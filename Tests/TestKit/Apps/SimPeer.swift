import EightwayPeerCore
import EightwayWire

/// A simulated client: the real handshake and a real core, with the simplest dialling.
package final class SimPeer: Endpoint {
  private enum State {
    case down(retry: Instant)
    case handshaking(Wire, ClientHandshake, deadline: Instant)
    case up(Wire)
  }

  package let signer: ToySigner
  /// Its own, or the one that its pass was made under.
  package let key: SharedKey?
  package let pass: PassClaims?
  /// Whether it is never shown its rights, and so tries whatever it likes.
  package var ignoresRights = false
  package private(set) var seats: [SimSeat] = []
  package private(set) var refusal: Failure?
  package private(set) var dials = 0
  /// While false it makes no new connection.
  package var mayDial = true
  /// In failover order.
  package var relays = [0]
  package var host = "10.0.0.1"
  /// Of its connections, this one and the next.
  package var route: Route? { didSet { wire?.follow(route) } }
  package private(set) var hasCrashed = false
  /// Nil for a client of 0.1, which does not count its lives.
  package var generation: Generation?
  /// Whether its network lets UDP through.
  package var hasUDP = false
  package private(set) var datagrams: SimDatagrams?

  unowned let world: World
  let client: any ClientCore
  /// What it last stated, if anything.
  private(set) var info: PeerInfo?
  /// Whether anything has happened to it since its last turn, and when the next is due otherwise.
  var needsTurn = true
  private(set) var nextDeadline = Instant.zero
  /// Those that a relay has told it were stuck.
  private(set) var reportedStuck: Set<Life> = []
  private var tap = FrameReader()
  /// The start of a frame, while frames are being filtered.
  private var unfiltered: [UInt8] = []
  private let credentials: Credentials
  private var state = State.down(retry: .zero)

  init(
    _ client: any ClientCore, service: String, signer: ToySigner, key: SharedKey?,
    pass: PassClaims?, in world: World
  ) {
    (self.client, self.world, self.signer, self.key) = (client, world, signer, key)
    self.pass = pass
    let credential = key.map { key in
      pass.map { Credential($0, under: key, using: ToyCryptography()) } ?? Credential(key)
    }
    credentials = Credentials(
      service: try! ServiceType(service), signer: signer, credential: credential,
      cryptography: ToyCryptography())
    generation = Generation(lineage: world.random.next())
  }

  package var id: NodeID { signer.id }
  /// Only for a Swift client.
  package var core: PeerCore { (client as! SwiftCore).core }
  var isSwift: Bool { client is SwiftCore }
  /// Whether its client has the feature `keeping`.
  var knowsKeeping: Bool { (client as? SwiftCore)?.knowsKeeping ?? true }

  package var wire: Wire? {
    switch state {
    case .down: nil
    case .handshaking(let wire, _, _), .up(let wire): wire
    }
  }

  @discardableResult
  package func join(_ path: String = "chat", checksTrust: Bool = false) -> SimSeat {
    join(try! JoinPath(path), checksTrust: checksTrust)
  }

  /// For the reserved sessions.
  @discardableResult
  package func join(_ name: Label, checksTrust: Bool = false) -> SimSeat {
    join(JoinPath(name, of: credentials.service), checksTrust: checksTrust)
  }

  private func join(_ path: JoinPath, checksTrust: Bool) -> SimSeat {
    let life = Life(peer: id, number: world.random.next())
    var options = LifeOptions()
    (options.checksTrust, options.fields.generation) = (checksTrust, generation?.next())
    let session = client.join(path, life: life.number, options: options)
    let seat = SimSeat(session, in: path.session, life: life, checksTrust: checksTrust, of: self)
    seats.append(seat)
    return seat
  }

  package func setInfo(_ pairs: [String: String]) {
    info = try! PeerInfo(pairs)
    client.setInfo(info!)
  }

  /// Loses its connection, and makes no other until `comeBack`.
  package func goAway() {
    mayDial = false
    wire?.cut()
  }

  package func comeBack() { mayDial = true }

  /// Dials again while the old connection still stands.
  package func redial() {
    let running = relays.lazy.map { self.world.relays[$0] }.first(where: \.isListening)
    guard refusal == nil, let wire = running.flatMap({ world.dial($0, from: self) }) else { return }
    if case .handshaking(let old, _, _) = state { old.up.close() }
    dials += 1
    let handshake = ClientHandshake(
      credentials, nonce: world.random.bytes(Hello.nonceBytes), binding: world.binding,
      over: wire.up)
    state = .handshaking(wire, handshake, deadline: world.now + patience)
  }

  package func endTurn() {
    let now = world.now
    if let loss = client.endTurn(), case .up = state { drop(loss.failure, mayRetry: loss.mayRetry) }
    switch state {
    case .down(let retry) where mayDial && now >= retry:
      state = .down(retry: now + .milliseconds(world.random.int(50...500)))
      redial()
    case .handshaking(_, _, let deadline) where now >= deadline:
      relays.append(relays.removeFirst())
      drop(Failure(.timeout, "no answer"), mayRetry: true)
    case .up(let wire) where hasUDP && core.wantsDatagrams:
      datagrams = SimDatagrams(from: core, to: wire.relay, in: world)
    default:
      break
    }
    for seat in seats where seat.isReading { seat.read() }
    for reader in seats.flatMap(\.readers) where reader.seat.isReading { reader.read() }
    client.advanceTransfers()
    (needsTurn, nextDeadline) = (client.wantsTurn, min(client.nextDeadline, dialDeadline))
  }

  func crash(silently: Bool) {
    world.trace("\(id.description.prefix(4)) crashes")
    hasCrashed = true
    for wire in world.wires where wire.client === self {
      wire.client = nil
      if !silently { wire.up.close() }
    }
  }

  package func receive(_ bytes: UnsafeRawBufferPointer, on wire: Wire) {
    guard wire === self.wire else { return }
    needsTurn = true
    guard case .handshaking(_, var handshake, let deadline) = state else {
      var input = ByteReader(bytes)
      while let report = try? tap.next(StuckReport.self, from: &input, limit: Limits.frameBytes) {
        reportedStuck.insert(report.life)
      }
      guard ignoresRights else { return client.receive(bytes) }
      return withoutRights(bytes).withUnsafeBytes(client.receive)
    }
    switch handshake.receive(bytes, over: wire.up) {
    case nil:
      state = .handshaking(wire, handshake, deadline: max(deadline, world.now + patience))
    case .welcomed(let terms):
      world.trace("\(id.description.prefix(4)) attaches to \(wire.relay.name)")
      (state, tap, unfiltered) = (.up(wire), FrameReader(), [])
      client.attach(wire.up, terms: terms)
    case .refused(let failure, let mayRetry):
      drop(failure, mayRetry: mayRetry)
    }
  }

  package func drained() { needsTurn = true }

  package func closed(_ wire: Wire) {
    guard wire === self.wire else { return }
    needsTurn = true
    let failure = Failure(.unreachable, "closed")
    if case .up = state { client.closed(failure) } else { drop(failure, mayRetry: true) }
  }

  private func withoutRights(_ bytes: UnsafeRawBufferPointer) -> [UInt8] {
    unfiltered += bytes
    var kept: [UInt8] = []
    while unfiltered.count > 4,
      case let size = 4 + unfiltered.prefix(4).reduce(0, { $0 << 8 | Int($1) }),
      unfiltered.count >= size
    {
      if unfiltered[4] != 0x55 { kept += unfiltered.prefix(size) }
      unfiltered.removeFirst(size)
    }
    return kept
  }

  /// For each step of a handshake.
  private var patience: Interval { .seconds(route == nil ? 3 : 10) }

  private var dialDeadline: Instant {
    switch state {
    case .down(let retry): mayDial ? retry : .never
    case .handshaking(_, _, let deadline): deadline
    case .up: .never
    }
  }

  private func drop(_ failure: Failure, mayRetry: Bool) {
    wire?.up.close()
    state = .down(retry: mayRetry ? world.now + .milliseconds(world.random.int(1...300)) : .never)
    if failure.reason == .protocolError { world.audit.fail("protocol violation: \(failure)") }
    guard !mayRetry else { return }
    refusal = failure
    client.fail(failure)
  }
}
