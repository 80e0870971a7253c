import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// A peer as a MultipeerConnectivity app has it.
struct App {
  let session, advertiser, browser: SimSeat

  init(_ name: String, in world: World, at relay: Int = 0, checksTrust: Bool = false) {
    let peer = world.addPeer(name, at: [relay])
    (session, advertiser, browser) = (
      peer.join(.unnamed, checksTrust: checksTrust), peer.join(.advertising), peer.join(.browsing)
    )
    world.settle()
  }

  func invite(_ other: App) { session.invite(other.session.id, foundBy: browser) }

  func acceptAll() {
    for invitation in exchange(&advertiser.invitations, with: []) {
      session.accept(invitation, from: advertiser)
    }
  }
}

extension World {
  func connect(_ inviter: App, _ invitee: App) {
    inviter.invite(invitee)
    settle()
    invitee.acceptAll()
    settle()
  }
}

@Suite struct InvitationTests {
  @Test func advertisersAreFoundWithTheirInfoAndTakeNoSeat() {
    network(chain(of: 2)) { world in
      let (a, b) = (App("a", in: world), App("b", in: world, at: 1))
      b.session.peer.setInfo(["stage": "egg"])
      b.session.leave()
      world.settle()
      #expect(a.browser.names == ["b"] && a.browser.info(of: b.advertiser) == ["stage": "egg"])
      #expect(a.session.names == [])
      let status = world.relays[1].router?.status(listing: 9)
      #expect(status?.counts.peers == 0 && status?.pending.map(\.name) == ["b"])
    }
  }

  @Test func twoPeersThatInviteEachOtherAtOnceAndFourTimesOverConnectOnce() {
    for round in 0..<200 {
      network(chain(of: 2)) { world in
        let (a, b) = (App("a", in: world), App("b", in: world, at: round % 2))
        for _ in 0..<1 + round % 4 { a.invite(b) }
        b.invite(a)
        world.settle()
        a.acceptAll()
        if round % 3 > 0 { b.acceptAll() }
        world.run(for: .seconds(round < 12 ? 40 : 1))
        for app in [a, b] {
          #expect(app.session.events.count { if case .joined = $0 { true } else { false } } == 1)
          #expect(
            app.session.story == [] && !app.session.outcomes.isEmpty
              && app.session.outcomes.allSatisfy { $0 == nil })
        }
      }
    }
  }

  @Test func twoSessionsMergeWithNoLeftOrGapAndSpillPastEight() {
    network(chain(of: 3)) { world in
      let apps = (0..<12).map { App("p\($0)", in: world, at: $0 % 3) }
      for number in 2..<12 { world.connect(apps[number % 2], apps[number]) }
      apps[2].session.peer.goAway()
      apps[0].session.send("before")
      world.connect(apps[0], apps[1])
      apps[1].session.send("after")
      apps[2].session.peer.comeBack()
      world.run(for: .seconds(2))
      #expect(apps.allSatisfy { $0.session.names.count == 11 })
      #expect(
        apps[2].session.story.sorted() == ["after", "before"] && apps[3].session.story == ["after"])
    }
  }

  @Test func aPrivateSessionFindsItselfAgainAfterARestartAndStaysClosed() {
    scenario { world in
      let apps = (0..<4).map { App("p\($0)", in: world) }
      world.connect(apps[0], apps[1])
      apps[1].session.peer.goAway()
      world.connect(apps[2], apps[0])
      apps[2].session.send("kept")
      world.restartRelay()
      apps[1].session.peer.comeBack()
      let stranger = RawPeer.attached(to: world)
      stranger.join { $0.session = .unnamed }
      stranger.send(.merge(slot: 1, lives: [Life(peer: apps[0].session.id, number: 1)]))
      world.run(for: .seconds(2))
      #expect(apps[1].session.story == ["kept"] && apps[0].session.names == ["p1", "p2"])
      #expect(apps[3].session.names == [])
    }
  }

  @Test func underRefuseAMergePastTheCapFailsAtBothEndsAndChangesNeither() {
    scenario(.chat { ($0.terms.meshSize, $0.whenFull) = (3, .refuse) }) { world in
      let apps = (0..<4).map { App("p\($0)", in: world) }
      world.connect(apps[0], apps[1])
      world.connect(apps[2], apps[3])
      world.connect(apps[0], apps[2])
      #expect([apps[0], apps[2]].allSatisfy { $0.session.outcomes.last??.reason == .full })
      #expect(apps.map(\.session.names) == [["p1"], ["p0"], ["p3"], ["p2"]])
    }
  }

  @Test func anInvitationCanBeDeclinedOrRunOut() {
    scenario { world in
      let (a, b) = (App("a", in: world), App("b", in: world))
      a.invite(b)
      a.invite(b)
      world.settle()
      b.advertiser.decline(b.advertiser.invitations.removeFirst())
      world.run(for: .seconds(31))
      b.acceptAll()
      world.settle()
      #expect(
        a.session.outcomes.map { $0?.reason } == [.declined, .timeout] && a.session.names == [])
    }
  }

  @Test(arguments: [true, false]) func nothingFlowsUntilTheAppHasDecidedAboutANewcomer(
    isTrusted: Bool
  ) {
    scenario { world in
      let (wary, other) = (App("wary", in: world, checksTrust: true), App("other", in: world))
      world.connect(other, wary)
      other.session.send("in")
      wary.session.send("too early")
      world.settle()
      #expect(wary.session.names == [] && wary.session.texts == [] && other.session.texts == [])

      for (_, snapshot) in wary.session.peer.core.takeTrustRequests() {
        wary.session.decide(snapshot.record.life, isTrusted: isTrusted)
      }
      wary.session.send("out")
      world.settle()
      #expect(wary.session.story == (isTrusted ? ["in"] : []))
      #expect(
        other.session.story == (isTrusted ? ["out"] : ["1 undelivered to wary", "wary refused"]))
    }
  }

  @Test func aBridgeNeverReachesAReservedSession() {
    scenario(.bridging((from: "chat/*", to: "chat/*", topics: nil))) { world in
      let (app, outsider) = (App("app", in: world), world.seat("outsider"))
      #expect(outsider.names == [] && app.session.names == [] && app.browser.names == [])
    }
  }
}
