/// Counts times in buckets under 1% wide, so its size does not grow with the run.
struct Histogram {
  private static let precision = 7

  private var buckets = [Int](repeating: 0, count: 58 << precision)
  private(set) var count = 0
  private var largest = 0

  mutating func record(_ nanoseconds: Int, times: Int = 1) {
    let value = max(0, nanoseconds)
    let shift = max(0, Int.bitWidth - value.leadingZeroBitCount - Self.precision - 1)
    buckets[shift << Self.precision + value >> shift] += times
    count += times
    largest = max(largest, value)
  }

  mutating func add(_ other: Histogram) {
    for index in buckets.indices { buckets[index] += other.buckets[index] }
    count += other.count
    largest = max(largest, other.largest)
  }

  /// In microseconds, rounded up to the end of a bucket. 0 if nothing was recorded.
  func percentile(_ percent: Double) -> Double {
    var rest = Int((Double(count) * percent / 100).rounded(.up))
    for (index, held) in buckets.enumerated() where held > 0 {
      rest -= held
      guard rest <= 0 else { continue }
      let shift = max(0, index >> Self.precision - 1)
      return Double(min(largest, (index - shift << Self.precision + 1) << shift - 1)) / 1000
    }
    return 0
  }
}
