import EightwayTestKit
import EightwayWire
import Testing

@testable import EightwayRouter

/// The table by itself, with no connection or timer.
@Suite struct MemberTableTests {
  private let lobby = SessionID(service: try! ServiceType("chat"), name: .lobby)
  private let red = try! Label("red")

  /// With two seats in a mesh, and relays 1 to 3 in agreement.
  private func table() throws -> MemberTable {
    var (policy, service) = (Policy(), ServicePolicy())
    service.terms.meshSize = 2
    policy.services = [lobby.service: service]
    var table = MemberTable(runID: 0, policy: policy)
    let offer = policy.offer(clock: 100, using: ToyCryptography())
    for relay in 1...3 as ClosedRange<RelayRunID> {
      let agreement = try Agreement(ours: offer, theirs: offer)
      _ = table.apply(.offer(from: relay, agreement, clock: 100), now: .zero)
    }
    return table
  }

  private func claim(id: UInt64, life: UInt64 = 1, birth: Int = 0, isAway: Bool = false) -> Claim {
    let record = MemberRecord(
      life: Life(peer: NodeID(high: 0, low: id), number: life), name: try! DisplayName("\(id)"),
      session: lobby, mesh: red, isAway: isAway, info: .unknown)
    return Claim(record: record, attachment: 1, stamp: Int(life), birth: birth)
  }

  private func winners(of claims: [Claim]) throws -> Set<[UInt64]> {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
    return Set(
      try orders.map { order in
        var table = try table()
        for index in order { _ = table.apply(.claim(claims[index], from: 1), now: .zero) }
        return table.members { $0.standing != .superseded }.map(\.life.number)
      })
  }

  @Test func threeLivesOfOneIDHaveOneWinnerInWhateverOrderTheyArrive() throws {
    let circle = [
      claim(id: 1, life: 1), claim(id: 1, life: 2, birth: 3),
      claim(id: 1, life: 3, birth: 5, isAway: true),
    ]
    #expect(try winners(of: circle) == [[1]])

    var random = Seeded(1)
    for _ in 0..<200 {
      let claims = (1...3).map { (life: UInt64) in
        var claim = claim(id: 1, life: life, birth: random.int(0...2), isAway: random.chance(50))
        let generation = Generation(lineage: random.next() % 2, number: random.int(1...3))
        claim.record.fields.generation = random.chance(50) ? generation : nil
        return claim
      }
      #expect(try winners(of: claims).map(\.count) == [1])
    }
  }

  @Test func aMemberHearsThatItHasLostItsSeatBeforeAnyoneHearsWhoTookIt() throws {
    var table = try table()
    for id in 1...2 as ClosedRange<UInt64> {
      var request = JoinRequest(slot: 1, life: 1, session: .lobby, mesh: nil)
      request.lastMesh = red
      let peer = PeerRun(service: lobby.service, id: NodeID(high: 0, low: id), run: 1)
      let join = Join(
        request: request, peer: peer, attachment: 1, name: try DisplayName("\(id)"), info: .unknown,
        features: .client)
      _ = table.apply(.join(join), now: .zero)
    }
    var records: [Life: MemberRecord] = [:]
    let story = table.apply(.claim(claim(id: 3), from: 1), now: .zero).compactMap { change in
      if case .roster(.recorded(let record)) = change { records[record.life] = record }
      return switch change {
      case .roster(.evicted): "evicted"
      case .roster(.listed(let life, _)):
        records[life].map { "\($0.name.text) in \($0.seat?.description ?? "no mesh")" }
      case .federation(.claimed(let claim, _)): "\(claim.record.name.text) claimed"
      default: nil
      }
    }
    #expect(story == ["evicted", "2 in no mesh", "3 in red", "2 claimed", "2 in m1-000000"])
  }
}
