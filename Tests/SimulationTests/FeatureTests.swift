import EightwayPeerCore
import EightwayTestKit
import EightwayWire
import Testing

@testable import EightwayRouter

@Suite struct FeatureTests {
  @Test func aRelayStatesItsFeaturesOnlyToAClientThatStatesItsOwn() {
    scenario { world in
      let (released, seat) = (RawPeer.attached(to: world), world.seat("new"))
      #expect(seat.peer.core.relayFeatures == .relay)
      #expect(!released.frames.contains { if case .features = $0 { true } else { false } })
    }
  }

  @Test func relaysPassOnFeaturesAndFieldsThatTheyDoNotKnow() {
    network(chain(of: 3)) { world in
      let future = Features(rawValue: 1 << 52 | 1)
      let (far, raw) = (world.seat("far", at: [2]), RawPeer.attached(to: world, features: future))
      raw.join { $0.fields[9000] = [1, 2, 3] }
      let record = far.view.values.first?.record
      #expect(record?.features == future && record?.fields[9000] == [1, 2, 3])
    }
  }

  @Test(arguments: [nil, []] as [Features?])
  func aFileGoesOnlyToAClientThatTakesFilesAsThoseOfTheFirstReleaseDo(features: Features?) {
    network(chain(of: 2)) { world in
      let client = SwiftCore(try! DisplayName("other"), features: features, in: world)
      let (other, writer) = (world.addPeer(client, at: [1]).join(), world.seat("writer"))
      let result = Result { try writer.transfer(100, as: .file, to: other.id) }
      world.settle()
      switch result {
      case .success(let file): #expect(file.isWhole && features == nil)
      case .failure(let error):
        #expect(features == [])
        #expect(
          error as? Failure
            == Failure(.unsupported, "the client of \"other\" takes no streams or files"))
      }
    }
  }

  @Test func aRelayThatStatesNoFeaturesLacksThoseOfThisOne() throws {
    var released = Offer(clock: 0, services: nil, bridges: [])
    released.features = []
    let ours = Offer(clock: 0, services: nil, bridges: [])
    #expect(
      try Agreement(ours: ours, theirs: released).lacks.names == [
        "fields", "allowances", "pacing", "keeping", "passes", "knocks", "quiet",
      ])
    #expect(try Agreement(ours: ours, theirs: ours).lacks.names == [])
  }
}
