import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

@Suite struct StatusTests {
  @Test func itShowsRelaysMeshesBacklogsAndWhoIsPending() throws {
    try network(chain(of: 3)) { world in
      let seats = (0..<10).map { world.seat("p\($0)", at: [$0 == 9 ? 2 : 0]) }
      world.advertise(advert(for: seats[0].id, ["seated": "yes"]).txt)
      world.advertise(advert(for: NodeID(high: 7, low: 7), ["seated": "no"]).txt)
      seats[1].peer.goAway()
      world.settle()
      seats[0].send("owed", padding: 5000)
      world.run(for: .seconds(3))

      let status = try #require(world.router?.status(listing: .max))
      #expect(status.relays.map { [$0.peers, $0.links.count] } == [[9, 1], [0, 2], [1, 1]])
      #expect(status.sessions.flatMap(\.meshes).map(\.peers.count) == [8, 1, 1])
      let behind = status.sessions[0].meshes.flatMap(\.peers).filter { $0.backlogBytes > 5000 }
      #expect(behind.map(\.name) == ["p1"] && behind[0].away && behind[0].stuck)
      #expect(status.pending.map(\.info) == [["seated": "no"]])
      #expect(status.totals.messages == 1 && status.totals.deliveries == 7)
    }
  }

  @Test func aLimitShortensTheListsButNotTheCounts() throws {
    try scenario { world in
      for number in 0..<20 { world.seat("p", in: "chat/s\(number / 10)") }
      let status = try #require(world.router?.status(listing: 8))
      #expect(status.sessions.flatMap(\.meshes).map(\.peers.count) == [8])
      #expect([status.counts.peers, status.counts.sessions, status.counts.meshes] == [20, 2, 4])
    }
  }
}
