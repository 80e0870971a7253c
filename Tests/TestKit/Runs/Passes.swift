import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// What a run of the shape `passes` adds: passes, clients that ignore their rights, moderators, and
/// the demand that every box ends with the same bans.
extension Simulation {
  static let roles: [String: AccessAudit.Role] = [
    "teacher": .init(moderates: true),
    "pupil": .init(topics: ["news", "chat"], meetsPrivately: false),
    "guest": .init(topics: [], files: false),
  ]

  private var access: AccessAudit { world.audit.access }

  func startPasses() {
    access.roles = Self.roles
    for relay in world.relays { relay.diskDelay = .milliseconds(world.random.pick([0, 5, 200])!) }
  }

  /// A peer that takes another's identity has its pass too. Some have the key itself.
  func makePass(for signer: ToySigner?) -> PassClaims? {
    guard shape == .passes else { return nil }
    if let signer { return world.everyPeer.first { $0.id == signer.id }?.pass }
    guard world.everyPeer.isEmpty || world.random.chance(90) else { return nil }
    let role =
      world.everyPeer.isEmpty
      ? "teacher" : world.random.pick(["teacher", "pupil", "pupil", "guest"])!
    let sessions = world.random.pick([["*"], ["lobby"], ["lob*", "staff"], ["lobby", "annex"]])!
    let expiry =
      (world.relays[0].dateAtStart + Int(world.now.milliseconds)) / 1000 + world.random.int(2...15)
    return try! PassClaims(
      id: PassID(world.random.next()), service: Site.service, role: RoleName(role),
      sessions: sessions.map(Wildcard.init),
      name: world.random.chance(60) ? DisplayName("holder \(world.everyPeer.count)") : nil,
      expiry: world.random.chance(8) ? expiry : nil)
  }

  func chooseManners(of peer: SimPeer, isNew: Bool) {
    guard shape == .passes else { return }
    peer.ignoresRights = world.random.chance(30)
    if isNew, world.random.chance(45) { access.unruly.insert(peer.id) }
  }

  /// Anyone tries, whatever its role.
  func moderate() {
    guard let seat = world.random.pick(seated.filter { $0.peer.isSwift && $0.isStaying }),
      let target = world.random.pick(world.everyPeer.filter { access.mayBeMuted($0) })
    else { return }
    var actions: [ModerationRequest.Action] = [.kick, .move, .move, .ban, .mute]
    if target.id.description.last! < "8" { actions += [.unban, .unban, .unmute] }
    seat.moderate(
      ModerationRequest(world.random.pick(actions)!, target.id.description, mesh: "red"))
  }

  /// Whether a transfer was to be tried outside the audit of transfers, since it may be forbidden.
  func tryDoubtfulTransfer(_ kind: TransferPlan.Kind, from seat: SimSeat, to id: NodeID) -> Bool {
    let role = access.role(of: seat.id)
    guard !role.files || kind == .stream && role.topics != nil || access.mayBeMuted(seat.peer)
    else { return false }
    _ = try? seat.core.open(TransferPlan(number: -1, length: 1000, kind: kind), to: id)
    return true
  }

  /// Each peer's twin tries every box, after all have been killed.
  func checkSanctions() {
    let suspects = world.everyPeer.filter {
      $0.key == site.keys[0] && $0.pass?.expiry == nil && !intruders.contains(where: $0.isSame)
    }
    for peer in world.peers { world.crash(peer) }
    world.run(for: .seconds(1))
    for relay in world.relays { relay.kill() }
    // None can be told by another.
    for link in world.links { link.cut() }
    for relay in world.relays { relay.start() }
    for suspect in suspects where access.maySit(suspect.id, in: .lobby) {
      let outcomes = world.relays.indices.map { probe(as: suspect, at: $0) }
      if outcomes.contains(where: { $0 != outcomes[0] }) {
        world.audit.fail("the boxes differ on a peer: \(outcomes)")
      }
      world.audit.count("ends \(outcomes[0])")
      for (action, outcome) in [(ModerationRequest.Action.ban, "banned"), (.mute, "muted")]
      where outcomes[0] != "banned" || action == .ban {
        guard let holds = access.holds(action, on: suspect.id, in: "lobby"),
          holds != (outcomes[0] == outcome)
        else { continue }
        world.audit.fail(
          "a peer ends \(outcomes[0]), though a \(action) \(holds ? "was confirmed" : "was never asked for")"
        )
      }
    }
    for link in world.links { link.heal() }
    world.run(for: .seconds(3))
  }

  private func probe(as suspect: SimPeer, at relay: Int) -> String {
    let twin = world.addPeer(
      "twin", signer: suspect.signer, key: suspect.key, pass: suspect.pass, at: [relay])
    let seat = twin.join()
    world.run(for: .seconds(2)) { seat.isSeated || seat.core.ending != nil }
    let outcome = seat.core.ending?.reason.description ?? (seat.rights.isMuted ? "muted" : "free")
    seat.leave()
    world.run(for: .milliseconds(100))
    world.crash(twin)
    return outcome
  }
}

extension SimPeer {
  fileprivate func isSame(as other: SimPeer) -> Bool { self === other }
}
