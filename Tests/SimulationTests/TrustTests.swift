import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// An app that decides about newcomers, while they come and go.
@Suite struct TrustTests {
  private func meeting(_ story: (World, _ wary: SimSeat, _ other: SimSeat) -> Void) {
    scenario(.chat { $0.terms.grace = .seconds(5) }) { world in
      let wary = world.addPeer("wary").join(checksTrust: true)
      story(world, wary, world.seat("other"))
    }
  }

  private func outage(of seat: SimSeat, in world: World, meanwhile: () -> Void = {}) {
    seat.peer.goAway()
    meanwhile()
    world.run(for: .seconds(10))
    seat.peer.comeBack()
    world.run(for: .seconds(1))
  }

  @Test(arguments: [true, false])
  func aRefusalInAnOutageArrivesAfterItAndCountsAllThatWasSent(isWaryAway: Bool) {
    meeting { world, wary, other in
      other.send("thrown away")
      world.run(for: .seconds(1))
      outage(of: isWaryAway ? wary : other, in: world) { wary.decide(other.life, isTrusted: false) }
      #expect(other.story.suffix(2) == ["1 undelivered to wary", "wary refused"])
    }
  }

  @Test func nothingIsSaidOfARefuserAfterItHasBeenReportedAsGone() {
    meeting { world, wary, other in
      wary.peer.wire?.down.isStalled = true
      other.send("unconfirmed")
      world.settle()
      wary.decide(other.life, isTrusted: false)
      world.run(for: .seconds(1))
      world.crash(wary.peer)
      world.run(for: .seconds(10))
      #expect(other.story == ["1 undelivered to wary", "wary refused"])
    }
  }

  @Test func whatWasThrownAwayWithAnUndecidedNewcomerIsAGapWhenItReturns() {
    meeting { world, wary, other in
      other.send("held")
      world.run(for: .seconds(1))
      outage(of: other, in: world)
      wary.decide(other.life, isTrusted: true)
      other.send("later")
      world.settle()
      #expect(wary.story == ["gap other", "later"])
    }
  }

  @Test func refusingAPeerOnItsReturnKeepsWhatItSentWhileItWasAccepted() {
    meeting { world, wary, other in
      wary.decide(other.life, isTrusted: true)
      wary.isReading = false
      other.send("accepted")
      world.run(for: .seconds(1))
      outage(of: other, in: world)
      wary.decide(other.life, isTrusted: false)
      wary.read()
      #expect(wary.story == ["accepted", "other timeout"])
    }
  }
}
