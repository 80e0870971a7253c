import Testing

@testable import EightwayRouter

@Suite struct EvictionOrderTests {
  /// Of 100 bytes in all.
  func evicted(toFree excess: Int) -> [String] {
    var order = EvictionOrder([("small", 10, false), ("spared", 60, true), ("large", 30, false)])
    var (used, excess, gone) = (100, excess, [String]())
    while let holder = order.next(of: used, toFree: excess) {
      let bytes = ["small": 10, "spared": 60, "large": 30][holder]!
      (used, excess, gone) = (used - bytes, excess - bytes, gone + [holder])
    }
    return gone
  }

  @Test(arguments: [-5, 1, 40])
  func oneIsSparedWhileTheOthersCanMakeRoom(excess: Int) {
    #expect(evicted(toFree: excess) == ["large", "small"])
  }

  @Test func itGoesFirstIfTheyCannot() {
    #expect(evicted(toFree: 41) == ["spared", "large", "small"])
  }
}
