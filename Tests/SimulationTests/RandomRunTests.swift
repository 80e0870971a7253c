import EightwayTestKit
import Testing

/// A few seeds with a debug build's checks. `make simulate` runs many more, optimised.
@Suite struct RandomRunTests {
  @Test(arguments: Simulation.Shape.allCases, [2, 3] as [UInt64])
  func everyPromiseHoldsThroughRandomFaults(shape: Simulation.Shape, seed: UInt64) {
    #expect(Simulation.run(seed: seed, shape: shape).failures == [])
  }

  @Test func everyPromiseHoldsWhenAMirrorKeepsTooMuchForAnUnknownRecipient() {
    #expect(Simulation.run(seed: 3485, shape: .linked).failures == [])
  }

  @Test func aSeedRepeatsItsRunExactly() {
    let tallies = (0..<2).map { _ in Simulation.run(seed: 7, shape: .linked).tally }
    #expect(tallies[0] == tallies[1])
  }
}
