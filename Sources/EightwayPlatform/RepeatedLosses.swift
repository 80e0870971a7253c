import EightwayWire

/// Notices that the connections to one place keep ending soon after they are made.
package struct RepeatedLosses {
  /// A little over the longest that one lives which carries nothing after its handshake.
  private static let shortLife = Interval.seconds(15)

  /// A path that silently drops large packets lets a handshake through, and then stalls for good.
  package private(set) var wantsSmallPackets = false
  private var count = 0

  package init() {}

  /// Returns the likely cause, when there is one to report.
  package mutating func add(_ failure: Failure, after life: Interval, roundTrip: Interval = .zero)
    -> String?
  {
    count = life < Self.shortLife + roundTrip * 8 ? count + 1 : 0
    guard failure.reason == .timeout else {
      return count == 4 ? "it keeps ending within seconds, now because \(failure.message)" : nil
    }
    if count >= 2, !exchange(&wantsSmallPackets, with: true) {
      count = 0
      return "it keeps going silent within seconds, most likely because the path drops large "
        + "packets: check its MTU"
    }
    return count == 4
      ? "it keeps going silent within seconds: the path loses too much, or its MTU is wrong" : nil
  }
}
