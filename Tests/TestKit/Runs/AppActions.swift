import EightwayPeerCore
import EightwayWire

/// What the apps of a run do.
extension Simulation {
  func addPeer(signer: ToySigner? = nil) {
    let name = try! DisplayName("peer \(world.everyPeer.count)")
    let dice = world.random.int(0...99)
    // A client of 0.1 cannot say which of its lives is the later, and may lose messages by that.
    let isReleased = dice < 10 && !site.isMild && shape != .passes
    let client =
      guest.flatMap { dice >= 50 ? $0(name, world) : nil }
      ?? SwiftCore(
        name,
        features: isReleased
          ? nil : shape == .passes ? .client : [2: [], 3: .transfers][dice / 5] ?? .client,
        in: world)
    let peer = world.addPeer(
      client, signer: signer, key: world.random.pick(Array(site.keys.prefix(2))),
      pass: makePass(for: signer),
      at: world.relays.indices.shuffled(using: &world.random))
    chooseManners(of: peer, isNew: signer == nil)
    if isReleased { peer.generation = nil }
    peer.hasUDP = peer.isSwift && world.random.chance(25)
    if signer != nil || world.random.chance(50), !world.audit.access.mayBeMuted(peer) {
      peer.setInfo(["first": name.text])
    }
    join(peer)
  }

  func comeOrGo() {
    let hasRoom = world.peers.count < peerLimit
    switch world.random.int(0...10) {
    case 0..<4 where hasRoom: addPeer()
    case 4..<6: world.random.pick(world.peers).map(join)
    case 6..<8:
      guard let seat = world.random.pick(seated) else { return }
      // Half of them come straight back, as a new life.
      let returns = world.random.chance(50) && !seat.session.name.isPrivate
      let leave = { [unowned seat] in
        guard seat.isStaying else { return }
        seat.leave()
        if returns { seat.peer.join(seat.session.description) }
      }
      if site.isMild || world.random.chance(50) { seat.flush(then: leave) } else { leave() }
    case 8 where !site.isMild:
      world.random.pick(world.peers).map { world.crash($0, silently: world.random.chance(50)) }
    case 9 where !site.isMild && hasRoom:
      addPeer(signer: world.random.pick(world.everyPeer)?.signer)
    case 10 where !site.keys.isEmpty && intruders.count < 2:
      let key = world.random.chance(50) ? SharedKey(using: &world.random) : nil
      intruders.append(world.addPeer("intruder", key: key, at: Array(world.relays.indices)))
      intruders.last?.join()
    default: break
    }
  }

  func send(from seat: SimSeat) {
    let others = seat.core.roster.map(\.record.life.peer).filter { _ in world.random.chance(50) }
    let scope: Scope = world.random.pick([.session, .session, .mesh, .peers(others)]) ?? .session
    let topic = world.random.pick(["news", "memo", "chat"]) ?? ""
    for _ in 0..<world.random.int(1...6) where seat.waitingSends < 8 {
      seat.send(
        "", padding: world.random.int(0...400), topic: topic, to: scope,
        reliable: world.random.chance(seat.peer.hasUDP ? 70 : 90))
    }
  }

  func startTransfer(from seat: SimSeat) {
    guard seat.isStaying, let other = world.random.pick(seat.core.roster)?.record,
      other.session == seat.session
    else { return }
    let kind: TransferPlan.Kind = world.random.pick([.stream, .stream, .file, .file, .unwanted])!
    guard !tryDoubtfulTransfer(kind, from: seat, to: other.life.peer) else { return }
    do {
      try seat.transfer(world.random.int(0...6000), as: kind, to: other.life.peer)
    } catch {
      world.audit.count("transfer \(error.reason)")
      if error.reason != .unsupported || other.features.contains(.transfers) {
        world.audit.fail("a transfer could not be opened: \(error)")
      }
    }
  }

  /// Its private session, its advertiser and its browser, each started if it has none.
  func nearbySeats(of peer: SimPeer) -> (session: SimSeat, advertiser: SimSeat, browser: SimSeat) {
    func seat(_ name: Label) -> SimSeat {
      peer.seats.last { $0.session.name == name && $0.isStaying }
        ?? peer.join(name, checksTrust: name.isPrivate && checksTrust(peer))
    }
    return (seat(.unnamed), seat(.advertising), seat(.browsing))
  }

  func inviteAndAnswer(as peer: SimPeer) {
    // One that may not is refused each time, so it seldom tries.
    guard peer.refusal == nil,
      world.audit.access.maySit(peer.id, in: .unnamed) || world.random.chance(10)
    else { return }
    let (session, advertiser, browser) = nearbySeats(of: peer)
    for invitation in exchange(&advertiser.invitations, with: []) {
      if world.random.chance(85) {
        session.accept(invitation, from: advertiser)
      } else {
        advertiser.decline(invitation)
      }
    }
    guard let found = world.random.pick(browser.core.roster) else { return }
    session.invite(found.record.life.peer, foundBy: browser, timeout: .seconds(15))
  }

  func decideAboutNewcomers(at peer: SimPeer) { decideAboutNewcomers(at: peer, refusing: 15) }

  func decideAboutNewcomers(at peer: SimPeer, refusing percent: Int) {
    for (session, member) in peer.isSwift ? peer.core.takeTrustRequests() : [] {
      guard let seat = peer.seats.first(where: { $0.life.number == session.life }) else { continue }
      // A refusal cannot go back across a bridge that carries only some topics.
      let isRefused = member.record.session == seat.session && world.random.chance(percent)
      seat.decide(member.record.life, isTrusted: !isRefused)
    }
  }

  /// Under a key, only an advert with that key's tag counts.
  func changeInfo() {
    guard let peer = world.random.pick(world.peers) else { return }
    // A mute would keep it from the rosters.
    guard !world.audit.access.mayBeMuted(peer) else { return }
    guard world.random.chance(70) else {
      return peer.setInfo(["n": "\(world.random.int(0...999))"])
    }
    let isForged = !site.keys.isEmpty && world.random.chance(20)
    let version = isForged ? 10 : world.random.int(1...9)
    var advert = PeerAdvert(
      id: peer.id, service: Site.service, name: "", version: version,
      info: try! PeerInfo(["advert": "\(version)"]))
    if let key = isForged ? SharedKey(using: &world.random) : site.keys.first {
      advert = advert.tagged(with: key, using: ToyCryptography())
    }
    if !isForged, version > adverts[peer.id]?.info.version ?? 0 { adverts[peer.id] = advert }
    world.advertise(advert.txt, at: world.random.int(0...world.relays.count - 1))
  }

  private func checksTrust(_ peer: SimPeer) -> Bool { peer.isSwift && world.random.chance(10) }

  private func join(_ peer: SimPeer) {
    // After a restart a newcomer may take a named seat, which a mild run must not risk.
    let paths =
      ["chat", "chat", "chat", "chat/staff"] + (site.reloadsBridges ? ["chat/annex"] : [])
      + (site.isMild ? [] : ["chat/lobby/red", "chat/lobby/red"])
    guard peer.refusal == nil, let path = world.random.pick(paths),
      let session = try? JoinPath(path).session,
      !peer.seats.contains(where: { $0.session == session && $0.core.ending == nil })
    else { return }
    // In a named session, only a moderator's refusal is passed on.
    peer.join(path, checksTrust: checksTrust(peer) && shape != .passes)
  }
}
