import EightwayTestKit
import EightwayWire
import Testing

@testable import EightwayRouter

@Suite struct DeadlinesTests {
  @Test func theyComeDueInOrderHoweverTheyAreSetMovedAndCancelled() {
    var (random, deadlines, model) = (Seeded(1), Deadlines<Int>(), [Int: Instant]())
    for _ in 0..<5000 {
      let (key, time) = (random.int(0...40), Instant(milliseconds: Int64(random.int(0...999))))
      switch random.int(0...4) {
      case 0:
        deadlines.cancel(key)
        model[key] = nil
      case 1:
        let earliest = model.values.min().flatMap { $0 <= time ? $0 : nil }
        #expect(deadlines.takeDue(at: time).flatMap { model.removeValue(forKey: $0) } == earliest)
      default:
        deadlines.set(key, to: time)
        model[key] = time
      }
      #expect(deadlines.next == model.values.min() ?? .never)
    }
  }
}
