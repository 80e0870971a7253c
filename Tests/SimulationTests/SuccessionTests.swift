import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

/// A peer leaves and joins again, and some relay is out of touch and still holds its first life.
@Suite struct SuccessionTests {
  /// Two relays that are not linked, as those inside apps are.
  private func hosts(_ story: (World) -> Void) {
    scenario { world in
      world.addRelay(Policy())
      story(world)
    }
  }

  /// Its old relay is not told that it has gone.
  private func slip(_ peer: SimPeer, to relay: Int, in world: World) {
    peer.wire?.stall()
    move(peer, to: relay, in: world)
  }

  private func move(_ peer: SimPeer, to relay: Int, in world: World) {
    peer.relays = [relay]
    peer.redial()
    world.settle()
  }

  /// Seed 502309 of the shape `hosted` found this, in version 0.1 of the simulation.
  @Test func aMergeThatBringsInAnEndedLifeDoesNotReplaceTheLivingOneWhileItIsAway() {
    hosts { world in
      let (wanderer, friend) = (App("wanderer", in: world), App("friend", in: world))
      world.connect(wanderer, friend)
      let (peer, watcher) = (wanderer.session.peer, App("watcher", in: world, at: 1))
      move(peer, to: 1, in: world)
      wanderer.session.leave()
      let second = peer.join(.unnamed)
      second.invite(watcher.session.id, foundBy: wanderer.browser)
      world.settle()
      watcher.acceptAll()
      world.settle()
      for mover in [peer, watcher.session.peer] { move(mover, to: 0, in: world) }
      world.run(for: .seconds(3))

      peer.goAway()
      watcher.session.send("kept")
      world.connect(watcher, friend)
      peer.comeBack()
      world.run(for: .seconds(1))
      #expect(watcher.session.story == [] && second.story == ["kept"])
    }
  }

  @Test func aPeerThatFailsOverIsNotMisledByAnEndedLifeThatLooksPresent() {
    hosts { world in
      let first = world.seat("wanderer")
      slip(first.peer, to: 1, in: world)
      first.leave()
      let second = first.peer.join()
      let watcher = world.seat("watcher", at: [1])

      move(watcher.peer, to: 0, in: world)
      watcher.send("kept")
      world.run(for: .seconds(1))
      move(first.peer, to: 0, in: world)
      world.run(for: .seconds(1))
      #expect(watcher.story == [] && second.story == ["kept"])
    }
  }

  @Test func aLifeThatFailsOverIsNotRefusedForAnEndedOneOnAFarRelay() {
    network(chain(of: 2)) { world in
      world.addRelay(Policy())
      let first = world.seat("wanderer")
      slip(first.peer, to: 2, in: world)
      first.leave()
      let second = first.peer.join()
      world.settle()

      move(first.peer, to: 1, in: world)
      #expect(second.isSeated && world.router?.members.map(\.life) == [second.life])
    }
  }
}
