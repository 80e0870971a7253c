/// A length of time, in milliseconds.
package struct Interval: Hashable, Comparable, Sendable, CustomStringConvertible {
  package let milliseconds: Int64

  package static let zero = Interval(milliseconds: 0)

  package static func milliseconds(_ count: Int) -> Interval {
    Interval(milliseconds: Int64(count))
  }

  package static func seconds(_ count: Int) -> Interval {
    Interval(milliseconds: Int64(count) * 1000)
  }

  package static func < (lhs: Interval, rhs: Interval) -> Bool {
    lhs.milliseconds < rhs.milliseconds
  }

  package static func + (lhs: Interval, rhs: Interval) -> Interval {
    Interval(milliseconds: lhs.milliseconds + rhs.milliseconds)
  }

  package static func - (lhs: Interval, rhs: Interval) -> Interval {
    Interval(milliseconds: lhs.milliseconds - rhs.milliseconds)
  }

  package static func * (interval: Interval, factor: Int) -> Interval {
    Interval(milliseconds: interval.milliseconds * Int64(factor))
  }

  package static func / (interval: Interval, divisor: Int) -> Interval {
    Interval(milliseconds: interval.milliseconds / Int64(divisor))
  }

  package var description: String {
    guard milliseconds == 0 || !milliseconds.isMultiple(of: 86_400_000) else {
      return "\(milliseconds / 86_400_000)d"
    }
    return milliseconds.isMultiple(of: 1000) ? "\(milliseconds / 1000)s" : "\(milliseconds)ms"
  }
}

/// A reading of a monotonic clock. Protocol logic is given one and never reads a clock itself.
package struct Instant: Hashable, Comparable, Sendable {
  package let milliseconds: Int64

  package init(milliseconds: Int64) { self.milliseconds = milliseconds }

  package static let zero = Instant(milliseconds: 0)
  /// Later than any deadline. Nothing may be added to it.
  package static let never = Instant(milliseconds: .max)

  package static func + (instant: Instant, interval: Interval) -> Instant {
    Instant(milliseconds: instant.milliseconds + interval.milliseconds)
  }

  package static func - (later: Instant, earlier: Instant) -> Interval {
    Interval(milliseconds: later.milliseconds - earlier.milliseconds)
  }

  package static func < (lhs: Instant, rhs: Instant) -> Bool {
    lhs.milliseconds < rhs.milliseconds
  }
}
