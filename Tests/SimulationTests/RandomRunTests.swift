import EightwayPlatform
import EightwayTestKit
import Testing

/// `SEEDS=20000` runs more seeds, and `FIRST_SEED=N SEEDS=1` repeats one that failed.
@Suite struct RandomRunTests {
  static let first = System.environment("FIRST_SEED").flatMap { UInt64($0) } ?? 1
  static let count = System.environment("SEEDS").flatMap { UInt64($0) } ?? 300

  /// In halves, which run side by side.
  @Test(arguments: Simulation.Shape.allCases, [0, 1] as [UInt64])
  func everyPromiseHoldsThroughRandomFaults(shape: Simulation.Shape, half: UInt64) {
    for seed in Self.first..<Self.first + Self.count where seed % 2 == half {
      let broken = Simulation(seed: seed, shape: shape).run()
      #expect(broken.isEmpty, "seed \(seed), \(shape): \(broken.prefix(3))")
    }
  }

  @Test func theRunsReachEveryKindOfTrouble() {
    var seen: Set<String> = []
    let wanted: Set = [
      "message", "gap", "undelivered", "moved", "unseated", "left timeout", "left replaced",
      "invited", "offered",
    ]
    for seed in 1...400 as ClosedRange<UInt64> where !seen.isSuperset(of: wanted) {
      let simulation = Simulation(seed: seed, shape: .single)
      _ = simulation.run()
      seen.formUnion(simulation.world.audit.tally.keys)
    }
    #expect(wanted.subtracting(seen).isEmpty)
  }

  @Test func aSeedRepeatsItsRunExactly() {
    let tallies = (0..<3).map { _ in
      let simulation = Simulation(seed: 7, shape: .linked)
      _ = simulation.run()
      return simulation.world.audit.tally
    }
    #expect(Set(tallies).count == 1)
  }
}
