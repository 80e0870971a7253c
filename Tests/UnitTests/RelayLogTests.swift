import EightwayRouter
import EightwayWire
import Testing

@testable import EightwayRelay

@Suite struct RelayLogTests {
  @Test func aFloodOfRefusalsMakesAFewLinesAndACount() {
    var lines: [String] = []
    let log = RelayLog { lines.append($0.message) }
    log.summarize(drops: [:], now: .zero)
    for _ in 0..<5000 { log.record(.refused(address: "a:1", Failure(.badKey, "wrong"))) }
    #expect(lines == Array(repeating: "refused a:1: wrong (bad_key)", count: 10))

    log.summarize(drops: [.shed: 3], now: log.nextSummary)
    log.summarize(drops: [.shed: 4], now: log.nextSummary)
    #expect(
      lines.dropFirst(10) == [
        "4990 more refusal lines were left out", "dropped: shed=3", "dropped: shed=1",
      ])
  }
}
