import EightwayWire
import Testing

@testable import EightwayLinux

/// Pacing on a machine that is too slow for its work.
@Suite struct StarvationTests {
  func isStarved(afterTurnsOf milliseconds: [Int]) -> Bool {
    var (timer, now) = (TurnTimer(), 0)
    for turn in [0] + milliseconds {
      now += turn * 1_000_000
      timer.endTurn(at: now, idleTime: 0)
    }
    return timer.isStarved
  }

  @Test func onlyManyLongTurnsAreStarvation() {
    let long = Array(repeating: 30, count: 20)
    #expect(isStarved(afterTurnsOf: long))
    #expect(!isStarved(afterTurnsOf: [5000]))
    #expect(!isStarved(afterTurnsOf: Array(repeating: 5, count: 1000)))
    #expect(!isStarved(afterTurnsOf: long + Array(repeating: 1, count: 30)))
  }

  /// Each piece costs the machine 150 ms, whatever its size.
  @Test func aStarvedMachineKeepsItsPiecesLarge() {
    let flow = FlowLimits()
    var window = CongestionWindow(slice: flow.slice, limit: flow.inFlight)
    var (now, pieces) = (Instant.zero, [Int]())
    window.isStarved = true
    for _ in 0..<200 {
      while window.hasRoom {
        pieces.append(window.piece)
        window.send(window.piece, at: now)
      }
      now = now + .milliseconds(150)
      window.arrive(pieces.removeFirst(), at: now)
    }
    #expect(window.piece >= 64_000)
  }
}
