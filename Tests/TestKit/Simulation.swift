import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// One seeded run: random joins, sends and faults, then healing, then a demand for convergence.
///
/// A *mild* run keeps every outage within the grace, and so may lose nothing at all. A harsh one
/// also has long outages, crashes and stuck readers, and may lose only what it owns up to.
package final class Simulation {
  package let world: World
  private let shape: Shape
  private let isMild: Bool
  private let grace: Interval
  private let hasMeshBridge: Bool
  private var everyone: [SimPeer] = []
  private var adverts: [NodeID: PeerAdvert] = [:]

  package enum Shape: CaseIterable, Sendable {
    case single
    /// Up to 8 relays, wired at random.
    case linked
    /// Relays that are never linked, as those inside apps are. Peers wander, and end up at one.
    case hosted
  }

  package init(seed: UInt64, shape: Shape) {
    self.shape = shape
    var random = Seeded(seed)
    isMild = random.chance(35)
    grace = .seconds(isMild ? 90 : random.int(3...12))

    var service = ServicePolicy()
    service.terms.meshSize = random.int(2...4)
    service.terms.grace = grace
    service.patience = isMild ? grace : .milliseconds(random.int(300...2000))
    service.whenFull = !isMild && random.chance(15) ? .refuse : .spill
    var policy = Policy()
    policy.services = [try! ServiceType("chat"): service]
    policy.bridges = [
      try! Bridge(
        from: .init("chat/staff"), to: .init("chat/lob*"), reach: .topics([Topic("news")])),
      try! Bridge(
        from: .init("chat/st*"), to: .init("chat/lobby"),
        reach: .topics([Topic("news"), Topic("memo")])),
    ]
    // Under `refuse` a restart can rename the one mesh, and the audit could not tell when a sender
    // learns which bridges it has since.
    hasMeshBridge = service.whenFull == .spill
    if hasMeshBridge {
      policy.bridges.append(
        try! Bridge(from: .init("chat/lobby/red"), to: .init("chat/staff"), reach: .everything))
    }
    var flow = FlowLimits()
    flow.window = random.int(1500...12_000)
    flow.batch = random.int(50...800)
    flow.congestion = random.int(100...2000)
    flow.acknowledgedAhead = random.int(200...2000)
    flow.unread = random.int(2000...6000)
    flow.linkQueue = random.int(100...2000)
    flow.transit = random.int(3000...20_000)
    policy.linkKeys = [SharedKey(using: &random)]
    if random.chance(30) { policy.limits.memory = random.int(45_000...60_000) }

    world = World(seed: random.next(), policy: policy, flow: flow)
    world.audit.meshSize = service.terms.meshSize
    world.audit.isBridged = { [unowned self] in isBridged(from: $0, to: $1, topic: $2) }
    if shape == .hosted { for _ in 0..<2 { world.addRelay(policy) } }
    guard shape == .linked else { return }

    let count = random.int(2...8)
    // Some fleets have a backbone as well, which joins every pair.
    defer {
      for from in 0..<(count <= 4 && seed % 3 == 0 ? count : 0) {
        for to in 0..<from { world.link(from, to: to, isLeaf: true) }
      }
    }
    for number in 1..<count {
      world.addRelay(policy)
      let other = random.chance(50) ? number - 1 : random.int(0...number - 1)
      if random.chance(50) { world.link(number, to: other) } else { world.link(other, to: number) }
    }
    for _ in 0..<random.int(0...count) {
      let (from, to) = (random.int(0...count - 1), random.int(0...count - 1))
      if from != to { world.link(from, to: to) }
    }
  }

  /// Returns the promises that were broken.
  package func run(steps: Int = 600) -> [String] {
    for _ in 0..<world.random.int(2...5) { addPeer() }
    for _ in 0..<steps where world.audit.failures.isEmpty {
      step()
      for relay in world.relays { world.audit.checkMeshes(at: relay) }
    }
    heal()
    checkConvergence()
    checkNothingIsLeftBehind()
    return world.audit.failures
  }

  private func isBridged(from: (SessionID, Label), to: (SessionID, Label), topic: String) -> Bool {
    switch (from.0.name.description, to.0.name.description) {
    case ("staff", "lobby"): topic == "news" || topic == "memo"
    case ("lobby", "staff"): hasMeshBridge && from.1.description == "red"
    default: false
    }
  }

  private var seated: [SimSeat] {
    world.peers.flatMap(\.seats).filter { $0.isSeated && !$0.session.name.isNearby }
  }

  private func step() {
    switch world.random.int(-8...99) {
    case -8..<(-1): world.random.pick(world.peers).map(mingle)
    case -1:
      guard let seat = world.random.pick(seated), let other = world.random.pick(seat.core.roster),
        other.record.session == seat.session
      else { return }
      seat.stream(world.random.int(0...6000), to: other.record.life.peer)
    case 0..<28: world.random.pick(seated).map(send)
    case 28..<60: carry()
    case 60..<68: world.settle()
    case 68..<76: world.run(for: .milliseconds(world.random.int(1...400)))
    case 76..<80: world.skip(.milliseconds(world.random.int(1...100)))
    case 80..<84: changeCompany()
    case 84..<88: changeInfo()
    case 88..<91: world.random.pick(seated)?.flush()
    case 91..<96: injectFault()
    default: repair()
    }
  }

  private func send(from seat: SimSeat) {
    let others = seat.core.roster.map(\.record.life.peer).filter { _ in world.random.chance(50) }
    let scope: Scope = world.random.pick([.session, .session, .mesh, .peers(others)]) ?? .session
    let topic = world.random.pick(["news", "memo", "chat"]) ?? ""
    for _ in 0..<world.random.int(1...6) where seat.waitingSends < 8 {
      seat.send(
        "", padding: world.random.int(0...400), topic: topic, to: scope,
        reliable: world.random.chance(90))
    }
  }

  /// Moves part of what one wire holds, so that faults land in the middle of things.
  private func carry() {
    world.random.pick(world.peers)?.endTurn()
    guard let wire = world.random.pick(world.wires) else { return }
    if world.random.chance(70) { world.carryUp(wire, atMost: world.random.int(1...3000)) }
    if world.random.chance(70) { wire.relay.endTurn() }
    world.random.pick(world.relays)?.endTurn()
    if world.random.chance(70) { world.carryDown(wire, atMost: world.random.int(1...3000)) }
    world.random.pick(seated)?.read(atMost: world.random.int(0...3))
  }

  private func addPeer(signer: ToySigner? = nil) {
    let peer = world.addPeer(
      "peer \(everyone.count)", signer: signer,
      at: world.relays.indices.shuffled(using: &world.random))
    everyone.append(peer)
    if signer != nil || world.random.chance(50) { peer.setInfo(["first": "\(everyone.count)"]) }
    join(peer)
  }

  private func join(_ peer: SimPeer) {
    // After a restart a newcomer may take a named seat, which a mild run must not risk.
    let paths =
      ["chat", "chat", "chat", "chat/staff"] + (isMild ? [] : ["chat/lobby/red", "chat/lobby/red"])
    guard let path = world.random.pick(paths), let session = try? JoinPath(path).session,
      !peer.seats.contains(where: { $0.session == session && $0.core.ending == nil })
    else { return }
    peer.join(path)
  }

  /// Takes the next step towards inviting someone, or answers those who have invited.
  private func mingle(_ peer: SimPeer) {
    let seats = [Label.unnamed, .advertising, .browsing].map { name in
      peer.seats.last { $0.session.name == name && $0.core.ending == nil } ?? peer.join(name)
    }
    for invitation in exchange(&seats[1].invitations, with: []) {
      if world.random.chance(85) {
        seats[0].accept(invitation, from: seats[1])
      } else {
        seats[1].core.decline(invitation, Failure(.declined, ""))
      }
    }
    if let found = world.random.pick(seats[2].core.roster) {
      seats[0].invite(found.record.life.peer, foundBy: seats[2])
    }
  }

  private func changeCompany() {
    switch world.random.int(0...9) {
    case 0..<4 where world.peers.count < 9: addPeer()
    case 4..<6: world.random.pick(world.peers).map(join)
    case 6..<8:
      guard let seat = world.random.pick(seated) else { return }
      if isMild || world.random.chance(50) { seat.flush(then: seat.leave) } else { seat.leave() }
    case 8 where !isMild:
      world.random.pick(world.peers).map { world.crash($0, silently: world.random.chance(50)) }
    case 9 where !isMild && world.peers.count < 9:
      addPeer(signer: world.random.pick(everyone)?.signer)
    default: break
    }
  }

  private func changeInfo() {
    guard let peer = world.random.pick(world.peers) else { return }
    guard world.random.chance(70) else {
      return peer.setInfo(["n": "\(world.random.int(0...999))"])
    }
    let version = world.random.int(1...9)
    let advert = PeerAdvert(
      id: peer.id, service: try! ServiceType("chat"), name: "", version: version,
      info: try! PeerInfo(["advert": "\(version)"]))
    if version > adverts[peer.id]?.info.version ?? 0 { adverts[peer.id] = advert }
    world.advertise(advert.txt, at: world.random.int(0...world.relays.count - 1))
  }

  private func injectFault() {
    let (wire, peer) = (world.random.pick(world.wires), world.random.pick(world.peers))
    let (relay, link) = (world.random.pick(world.relays), world.random.pick(world.links))
    switch shape == .hosted && world.random.chance(30)
      ? 14 : world.random.int(-2...(link == nil ? 9 : 14))
    {
    case -2: relay?.drain()
    case -1:
      // A service and a bridge that nobody uses, so that every relay has to agree afresh.
      relay?.reload { policy in
        let spare = try! ServiceType("spare")
        let isOn = policy.services?.removeValue(forKey: spare) == nil
        let bridge = try! Bridge(from: .init("spare/*"), to: .init("chat/*"), reach: .everything)
        if isOn { policy.services?[spare] = ServicePolicy() }
        policy.bridges = policy.bridges.filter { $0 != bridge } + (isOn ? [bridge] : [])
      }
    case 10: link?.cut()
    case 11: link?.silence()
    case 12: world.random.pick([link?.wire?.up, link?.wire?.down])??.isStalled = true
    case 13:
      let side = world.relays.filter { _ in world.random.chance(50) }.map(\.name)
      for link in world.links where side.contains(link.from.name) != side.contains(link.to.name) {
        link.silence()
      }
    case 14:
      peer?.relays.shuffle(using: &world.random)
      peer?.redial()
    case 0, 1: wire?.cut()
    case 2: wire?.stall()
    case 3: world.random.pick([wire?.up, wire?.down])??.isStalled = true
    case 4: peer?.redial()
    case 5: peer?.goAway()
    case 6: world.random.pick(seated)?.isReading = false
    case 7: relay?.kill()
    case 8:
      relay?.kill()
      relay?.start()
    default: world.run(for: .milliseconds(world.random.int(1000...(isMild ? 4000 : 15_000))))
    }
  }

  private func repair() {
    for relay in world.relays where world.random.chance(70) { relay.start() }
    for link in world.links where world.random.chance(50) { link.heal() }
    world.random.pick(world.wires)?.resume()
    for peer in world.peers where world.random.chance(50) {
      peer.comeBack()
      for seat in peer.seats { seat.isReading = true }
    }
  }

  private func heal() {
    for relay in world.relays { relay.start() }
    for link in world.links { link.heal() }
    for wire in world.wires { wire.resume() }
    for peer in world.peers {
      if shape == .hosted {
        peer.relays = [0]
        peer.redial()
      }
      peer.comeBack()
      for seat in peer.seats { seat.isReading = true }
      if let advert = adverts[peer.id] { world.advertise(advert.txt) }
    }
    // Time for silent connections to be noticed, and then for the seats of those who are gone.
    world.run(for: .seconds(15))
    world.run(for: grace) {
      !world.peers.flatMap(\.seats).filter(\.isSeated).contains {
        $0.view.values.contains(where: \.record.isAway)
      }
    }
  }

  private func checkConvergence() {
    // A flush that waited for one of those ends now, and its peer may have meant to leave then.
    world.run(for: .seconds(2))
    let audit = world.audit
    let seats = seated
    for seat in seats { seat.send("last", topic: "news") }
    world.run(for: .seconds(1))
    let before = seats.map(\.flushes.count)
    for seat in seats { seat.flush() }
    world.settle()
    for (seat, before) in zip(seats, before) {
      if seat.waitingSends > 0 || seat.flushes.count == before {
        audit.fail("a window did not drain")
      }
      checkRoster(of: seat, among: seats)
    }
    if world.peers.flatMap(\.seats).contains(where: { $0.core.mesh == nil && $0.core.ending == nil }
    ) {
      audit.fail("a join never ended")
    }
    checkNearby()
    for stream in seats.flatMap(\.streams) where !stream.isOver {
      audit.fail(
        "\(stream.transfer) never ended: it is at \(stream.position) of \(stream.transfer.name)")
    }
    let expected = seats.map { "\($0.life) \($0.mesh!)" }
    let relays = shape == .hosted ? [world.relays[0]] : world.relays
    if relays.contains(where: { relay in
      !Set(relay.router?.members.filter(\.isSeated).map { "\($0.life) \($0.mesh)" } ?? [])
        .isSuperset(of: expected)
        || relay.router?.reachableRelays.count != relays.count - 1
    }) {
      audit.fail("the relays do not agree")
    }
    for case .restarted(_, let failure) in world.relays.flatMap(\.notices) {
      audit.fail("a channel failed: \(failure)")
    }
    audit.checkAccounts(everyone.flatMap(\.seats))
    if isMild { checkNothingWasLost(among: seats) }
  }

  private func checkNothingWasLost(among seats: [SimSeat]) {
    let staying = Dictionary(uniqueKeysWithValues: seats.map { ($0.life, $0) })
    for seat in seats {
      for event in seat.events {
        switch event {
        case .gap(let snapshot), .left(let snapshot, _), .undelivered(let snapshot, _):
          guard let other = staying[snapshot.record.life], !seat.wasMisled(about: other),
            !other.wasMisled(about: seat)
          else { continue }
          world.audit.fail("an outage within the grace lost something: \(event)")
        default: break
        }
      }
    }
  }

  private func checkRoster(of seat: SimSeat, among seats: [SimSeat]) {
    func hears(_ from: SimSeat, _ to: SimSeat) -> Bool {
      from.session == to.session
        || isBridged(from: (from.session, from.mesh!), to: (to.session, to.mesh!), topic: "news")
    }
    // Who shares a private session is whatever came of the invitations, but all must agree on it.
    func circle(_ seat: SimSeat) -> Set<Life> { Set(seat.view.keys).union([seat.life]) }
    let seats = seat.session.name.isPrivate ? seats.filter { circle($0) == circle(seat) } : seats
    let expected = seats.filter { $0.id != seat.id && (hears(seat, $0) || hears($0, seat)) }
    if Set(seat.view.keys) != Set(expected.map(\.life)) {
      return world.audit.fail("a roster is wrong")
    }
    for other in expected {
      let stated = other.peer.core.info
      let info = stated.source == .stated ? stated : adverts[other.id]?.info ?? .unknown
      let snapshot = seat.view[other.life]
      if snapshot?.mesh != other.mesh || snapshot?.record.isAway != false
        || snapshot?.record.info.info != info.info
      {
        world.audit.fail("a roster has \(snapshot!.record) in place of \(other.mesh!) and \(info)")
      }
    }
  }

  private func checkNearby() {
    let seats = world.peers.flatMap(\.seats).filter(\.isSeated)
    for browser in seats where browser.session.name == .browsing {
      let expected = seats.filter { $0.session.name == .advertising && $0.id != browser.id }.map(
        \.life)
      if Set(browser.view.keys) != Set(expected) {
        world.audit.fail("a browser has the wrong advertisers")
      }
    }
  }

  private func checkNothingIsLeftBehind() {
    for peer in world.peers { world.crash(peer) }
    world.run(for: grace) { world.relays.allSatisfy { $0.router?.members.isEmpty == true } }
    world.run(for: .seconds(15))
    let hasMembers = world.relays.contains { $0.router?.members.isEmpty == false }
    for link in world.links { link.cut() }
    world.run(for: .seconds(400))
    for router in world.relays.compactMap(\.router)
    where hasMembers || router.heldBytes != 0 || router.pendingCount != 0
      || router.nextDeadline != .never
    {
      world.audit.fail("a relay still holds something after everyone has gone")
    }
  }
}
