import EightwayWire

/// What goes wrong in a run, and how it is put right.
extension Simulation {
  func injectFault() {
    let (wire, peer) = (world.random.pick(world.wires), world.random.pick(world.peers))
    let (relay, link) = (world.random.pick(world.relays), world.random.pick(world.links))
    switch shape == .hosted && world.random.chance(30)
      ? 14 : world.random.int(-6...(link == nil ? 9 : 14))
    {
    case -6 where link != nil: link?.route = weakRoute()
    case -6, -5: peer?.route = weakRoute()
    case -4: world.random.pick(world.peers.compactMap(\.datagrams))?.isDelayed = true
    case -3: relay?.drain()
    case -2, -1: reload(world.random.int(0...world.relays.count - 1))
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
    case 10: link?.cut()
    case 11: link?.silence()
    case 12: world.random.pick([link?.wire?.up, link?.wire?.down])??.isStalled = true
    case 13:
      let side = world.relays.filter { _ in world.random.chance(50) }.map(\.name)
      for link in world.links where side.contains(link.from.name) != side.contains(link.to.name) {
        link.silence()
      }
    case 14 where shape == .hosted && world.random.chance(30):
      world.random.pick(seated).map(rejoinElsewhere)
    case 14:
      peer?.relays.shuffle(using: &world.random)
      peer?.redial()
    default: world.run(for: .milliseconds(world.random.int(1000...(site.isMild ? 4000 : 15_000))))
    }
  }

  func repair() {
    if shape == .keeping, world.random.chance(50) { repairDisks() }
    for relay in world.relays where world.random.chance(70) { relay.start() }
    for link in world.links where world.random.chance(50) { link.heal() }
    world.random.pick(world.wires)?.resume()
    for peer in world.peers where world.random.chance(50) { repair(peer) }
  }

  /// Ends every fault, gives all relays one config, and waits for that to take effect.
  func heal() {
    world.trace("healing")
    repairDisks()
    // A job that its disk was stalling has to end, and may end in a loss of power.
    if shape == .keeping { world.settle() }
    var last = settings[0]
    last.meshSize = world.audit.meshSize
    for number in world.relays.indices {
      world.relays[number].start()
      apply(last, at: number)
    }
    for link in world.links {
      link.heal()
      link.route = nil
    }
    for wire in world.wires {
      wire.resume()
      wire.follow(nil)
    }
    for peer in world.peers {
      peer.route = nil
      if shape == .hosted {
        peer.relays = [0]
        peer.redial()
      }
      repair(peer)
      if let advert = adverts[peer.id] { world.advertise(advert.txt) }
    }
    // Time for silent connections to be noticed, and then for the seats of those who are gone.
    // A distant peer's silence takes up to 22 s, and a harsh run's grace up to 12 s.
    runDeciding(for: .seconds(15))
    let gone = world.everyPeer.flatMap(\.seats).filter { !$0.isStaying }.map(\.life)
    runDeciding(for: .seconds(site.isMild ? 100 : 19)) { [self] in
      // A relay that was cut off from a leave may hold a seat that no peer sees yet.
      guard !world.relays.contains(where: { $0.router?.members.contains(where: \.isAway) == true })
      else { return false }
      return !world.peers.flatMap(\.seats).filter(\.isSeated).contains { seat in
        // A peer that was refused is in no app's roster, but is owed its refusal for the grace.
        seat.core.roster.contains(where: \.record.isAway)
          || gone.contains { (seat.core as? SwiftSession)?.session.knows($0) == true }
      }
    }
    // A flush that waited for one of those ends now, and its peer may have meant to leave then.
    runDeciding(for: .seconds(2))
    world.audit.messages.bridging = { [site] in
      site.bridging(from: $0, to: $1, topic: $2, under: last)
    }
  }

  /// Lets time pass, with every app accepting whoever it is asked about.
  func runDeciding(for interval: Interval, until isDone: () -> Bool = { false }) {
    let end = world.now + interval
    repeat {
      for peer in world.peers { decideAboutNewcomers(at: peer, refusing: 0) }
      world.run(for: min(end - world.now, .seconds(1)))
    } while world.now < end && !isDone() && world.audit.failures.isEmpty
  }

  private func weakRoute() -> Route {
    world.audit.count("weak route")
    return Route(
      kilobits: world.random.pick([32, 64, 256, 2000])!,
      roundTrip: world.random.pick([2, 100, 600, 2000])!, jitter: world.random.pick([0, 200])!,
      in: world)
  }

  /// Its relay goes on showing the old life, to someone who comes there knowing the new one.
  private func rejoinElsewhere(_ seat: SimSeat) {
    let peer = seat.peer
    guard seat.isStaying, !seat.session.name.isPrivate, let wire = peer.wire,
      let old = world.relays.firstIndex(where: { $0 === wire.relay })
    else { return }
    wire.stall()
    peer.relays = peer.relays.filter { $0 != old } + [old]
    peer.redial()
    world.settle()
    guard seat.isStaying else { return }
    seat.leave()
    peer.join(seat.session.description)
    world.settle()
    let neighbours = world.peers.filter { $0 !== peer && $0.wire?.relay === peer.wire?.relay }
    guard let witness = world.random.pick(neighbours) else { return }
    witness.relays = [old] + witness.relays.filter { $0 != old }
    witness.redial()
  }

  private func repair(_ peer: SimPeer) {
    peer.comeBack()
    peer.datagrams?.isDelayed = false
    for seat in peer.seats { seat.isReading = true }
  }

  private func reload(_ relay: Int) {
    var new = settings[relay]
    site.change(&new, using: &world.random)
    world.audit.meshSize = max(world.audit.meshSize, new.meshSize)
    // An operator gives most changes to every box.
    for number in world.relays.indices where number == relay || world.random.chance(50) {
      new.meshSize = max(new.meshSize, settings[number].meshSize)
      apply(new, at: number)
    }
  }

  private func apply(_ new: Site.Settings, at relay: Int) {
    guard exchange(&settings[relay], with: new) != new else { return }
    world.audit.count("reload")
    world.trace("r\(relay) reloads \(new)")
    let kept = world.relays[relay].reload { $0 = site.policy(new) }
    if !kept.isEmpty { world.audit.fail("a larger mesh size was not applied") }
  }
}
