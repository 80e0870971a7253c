import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// What must hold once a run has healed.
extension Simulation {
  private var audit: Audit { world.audit }

  private var overflows: Int {
    world.relays.reduce(0) { $0 + ($1.router?.drops[.packetOverflow] ?? 0) }
  }

  func checkConvergence() {
    checkFreshInvitations()
    let (seats, overflowsBefore) = (seated, overflows)
    for seat in seats { seat.send("last", topic: world.random.pick(["news", "memo"])!) }
    world.run(for: .seconds(1))
    let before = seats.map(\.flushes.count)
    for seat in seats { seat.flush() }
    world.run(for: .seconds(shape == .keeping ? 4 : 0))
    // A rate or a shortage of memory slows senders on purpose, and a flush does not get past that.
    // What a full link has dropped goes again after a probe.
    let isSlowed = shape == .passes || site.isShortOfMemory
    world.run(for: .seconds(isSlowed ? 60 : overflows > overflowsBefore ? 1 : 0)) {
      zip(seats, before).allSatisfy { $0.flushes.count > $1 }
    }
    for (seat, before) in zip(seats, before)
    where seat.waitingSends > 0 || seat.flushes.count == before {
      audit.fail("the window of \(seat) did not drain")
    }
    if world.peers.flatMap(\.seats).contains(where: { $0.core.mesh == nil && $0.core.ending == nil }
    ) {
      audit.fail("a join never ended")
    }
    checkRelaysAgree(on: seats)
    checkRosters(of: seats)
    checkBrowsers()
    checkAccess()

    let all = world.everyPeer.flatMap(\.seats)
    let byLife = Dictionary(uniqueKeysWithValues: all.map { ($0.life, $0) })
    audit.messages.checkAccounts(of: byLife)
    audit.transfers.checkOutcomes(among: byLife)
    if site.isMild { checkNothingWasLost(among: byLife) }
    if world.router?.status(listing: 0).totals.datagramDeliveries ?? 0 > 0 {
      audit.count("datagram")
    }
    world.run(for: .seconds(15)) { audit.invitations.haveAllEnded }
    if !audit.invitations.haveAllEnded { audit.fail("an invitation never ended") }
  }

  func checkNothingIsLeftBehind() {
    for peer in world.peers { world.crash(peer) }
    // With the links up for a while, so that the relays are seen to agree on this too.
    world.run(for: .seconds(site.isMild ? 3 : 27)) {
      world.relays.allSatisfy { $0.router?.memberCount == 0 }
    }
    let hasMembers = !site.isMild && world.relays.contains { $0.router?.memberCount != 0 }
    for link in world.links { link.cut() }
    world.run(for: .seconds(400))
    for router in world.relays.compactMap(\.router)
    where hasMembers || router.memberCount > 0 || router.heldBytes != 0 || router.pendingCount != 0
      || router.nextDeadline != .never && shape != .keeping
    {
      audit.fail("a relay still holds something after everyone has gone")
    }
    site.keeping.map(checkDisks)
  }

  /// With no fault left, one invitation is declined and the next one connects.
  private func checkFreshInvitations() {
    // Two running peers with one ID would take each other's place.
    let unique = world.peers.filter { peer in
      peer.refusal == nil && world.peers.count { $0.id == peer.id } == 1
        && audit.access.maySit(peer.id, in: .unnamed) && !audit.access.mayBeMuted(peer)
        && audit.access.role(of: peer.id).topics != []
    }
    guard unique.count > 1 else { return }
    let apps = unique.shuffled(using: &world.random).prefix(2).map(nearbySeats)
    let (inviter, invitee) = (apps[0], apps[1])
    world.run(for: .milliseconds(500))
    for accepts in [false, true] {
      let isThere = inviter.session.core.roster.contains {
        $0.record.life.peer == invitee.session.id
      }
      invitee.advertiser.invitations = []
      let number = inviter.session.invite(invitee.session.id, foundBy: inviter.browser)
      world.run(for: .milliseconds(300))
      for invitation in invitee.advertiser.invitations {
        if accepts {
          invitee.session.accept(invitation, from: invitee.advertiser)
        } else {
          invitee.advertiser.decline(invitation)
        }
      }
      world.settle()
      runDeciding(for: .milliseconds(300))
      runDeciding(for: .milliseconds(300))
      var right = [accepts || isThere ? "accepted" : "declined"]
      if accepts, site.whenFull == .refuse { right.append("full") }
      if inviter.session.isAtOdds(with: invitee.session) {
        right = ["refused", "full", "declined"]
      }
      if case let outcome = audit.invitations.outcome(of: number), !right.contains(outcome ?? "") {
        audit.fail("an invitation after healing gave \(outcome ?? "nothing"), not \(right)")
      }
    }
  }

  private func checkRelaysAgree(on seats: [SimSeat]) {
    let relays = shape == .hosted ? [world.relays[0]] : world.relays
    let tables = relays.map { relay in
      Dictionary(uniqueKeysWithValues: (relay.router?.members ?? []).map { ($0.life, $0) })
    }
    for (relay, table) in zip(relays, tables)
    where relay.router?.reachableRelays.count != relays.count - 1
      || seats.contains(where: {
        table[$0.life]?.seat != $0.mesh || table[$0.life]?.session != tables[0][$0.life]?.session
      })
    {
      audit.fail("the relays do not agree")
    }
    let notices = world.relays.flatMap(\.notices)
    for case .postponed in notices { audit.count("mirror given up for memory") }
    for case .restarted(_, let failure) in notices {
      // That is how a relay sheds what waits in a channel.
      if failure.reason == .busy {
        audit.count("restart for memory")
      } else {
        audit.fail("a channel failed: \(failure)")
      }
    }
  }

  /// Who shares a private session depends on which invitations got through. The relay's grouping
  /// must lie between what the apps allowed and what they were promised, and all rosters match it.
  private func checkRosters(of seats: [SimSeat]) {
    let members = world.router?.members ?? []
    let homes = Dictionary(uniqueKeysWithValues: members.map { ($0.life, $0.session) })
    for (first, second) in site.isMild ? audit.invitations.companions : []
    where homes[first.life] != homes[second.life] {
      audit.fail("\(first) and \(second), whom an invitation connected, are apart")
    }
    func hears(_ from: SimSeat, _ to: SimSeat) -> Bool {
      homes[from.life] == homes[to.life]
        || audit.messages.bridging(from.place, to.place, "news") == .yes
    }
    for seat in seats {
      let expected = seats.filter {
        $0.id != seat.id && (hears(seat, $0) || hears($0, seat)) && !seat.isAtOdds(with: $0)
      }
      guard Set(seat.view.keys) == Set(expected.map(\.life)) else {
        let wrong = Set(seat.view.keys).symmetricDifference(expected.map(\.life))
        return audit.fail("the roster of \(seat) is wrong about \(wrong.map(\.short))")
      }
      for other in expected {
        let info = other.peer.info ?? adverts[other.id]?.info.info ?? PeerInfo()
        guard let record = seat.view[other.life]?.record,
          record.seat != other.mesh || record.isAway || record.info.info != info
        else { continue }
        audit.fail("a roster has \(record) in place of \(other.mesh!) and \(info)")
      }
    }
  }

  private func checkBrowsers() {
    let seats = world.peers.flatMap(\.seats).filter(\.isSeated)
    for browser in seats where browser.session.name == .browsing {
      let expected = seats.filter { $0.session.name == .advertising && $0.id != browser.id }
      if Set(browser.view.keys) != Set(expected.map(\.life)) {
        audit.fail("a browser has the wrong advertisers")
      }
    }
  }

  /// Promise 8: whoever holds no key of the config is out, and nobody else was ever shut out.
  private func checkAccess() {
    for peer in world.peers {
      let isIntruder = intruders.contains { $0 === peer }
      let hasKey = site.keys.prefix(settings[0].keyCount).contains { $0 == peer.key }
      if let refusal = peer.refusal { audit.count("refused \(refusal.reason)") }
      if isIntruder, peer.seats.contains(where: { $0.core.mesh != nil || !$0.events.isEmpty }) {
        audit.fail("a peer without the key was let in")
      }
      if peer.pass?.expiry != nil {
        if peer.refusal == nil { audit.fail("a peer whose pass has expired is still there") }
        continue
      }
      for seat in peer.seats {
        guard let reason = seat.core.ending?.reason,
          reason == .forbidden && audit.access.maySit(peer.id, in: seat.session.name)
            || reason == .banned && !audit.access.wasAsked(.ban, of: peer.id)
        else { continue }
        audit.fail("\(seat) was \(reason) with no cause")
      }
      if !site.keys.isEmpty, !hasKey, peer.refusal?.reason != .badKey {
        audit.fail("a peer whose key the relays do not have is still there")
      }
      if let refusal = peer.refusal, !isIntruder,
        site.isMild || peer.key != site.keys.dropFirst().first
          || peer.key == nil
      {
        audit.fail("a peer with the key was shut out: \(refusal)")
      }
    }
  }

  /// Promise 4. A change of bridges is a fresh start for those at its two ends, as documented.
  private func checkNothingWasLost(among seats: [Life: SimSeat]) {
    for seat in seats.values where !seat.hasLeft && seat.peer.refusal == nil && !seat.isStaying {
      audit.fail("an outage within the grace ended a life: \(seat.core.ending?.message ?? "")")
    }
    for pair in audit.warned where audit.unintroduced.isDisjoint(with: [pair, pair.reversed]) {
      guard let seat = seats[pair.from], let other = seats[pair.to], seat.isStaying,
        other.isStaying,
        !seat.isAtOdds(with: other), seat.session == other.session || !site.reloadsBridges
      else { continue }
      audit.fail("an outage within the grace lost something: \(seat.story.filter { $0 != "" })")
    }
  }
}
