/// A length of time, in milliseconds.
@usableFromInline
package struct Interval: Hashable, Comparable, Sendable, CustomStringConvertible {
  @usableFromInline package let milliseconds: Int64

  @inlinable package init(milliseconds: Int64) { self.milliseconds = milliseconds }

  @inlinable package static var zero: Interval { Interval(milliseconds: 0) }

  @inlinable package static func milliseconds(_ count: Int) -> Interval {
    Interval(milliseconds: Int64(count))
  }

  @inlinable package static func seconds(_ count: Int) -> Interval {
    Interval(milliseconds: Int64(count) * 1000)
  }

  @inlinable package static func < (lhs: Interval, rhs: Interval) -> Bool {
    lhs.milliseconds < rhs.milliseconds
  }

  @inlinable package static func + (lhs: Interval, rhs: Interval) -> Interval {
    Interval(milliseconds: lhs.milliseconds + rhs.milliseconds)
  }

  @inlinable package static func - (lhs: Interval, rhs: Interval) -> Interval {
    Interval(milliseconds: lhs.milliseconds - rhs.milliseconds)
  }

  @inlinable package static func * (interval: Interval, factor: Int) -> Interval {
    Interval(milliseconds: interval.milliseconds * Int64(factor))
  }

  @inlinable package static func / (interval: Interval, divisor: Int) -> Interval {
    Interval(milliseconds: interval.milliseconds / Int64(divisor))
  }

  @usableFromInline package var description: String {
    guard milliseconds == 0 || !milliseconds.isMultiple(of: 86_400_000) else {
      return "\(milliseconds / 86_400_000)d"
    }
    return milliseconds.isMultiple(of: 1000) ? "\(milliseconds / 1000)s" : "\(milliseconds)ms"
  }
}

/// A reading of a monotonic clock. Protocol logic is given one and never reads a clock itself.
@usableFromInline
package struct Instant: Hashable, Comparable, Sendable {
  @usableFromInline package let milliseconds: Int64

  @inlinable package init(milliseconds: Int64) { self.milliseconds = milliseconds }

  @inlinable package static var zero: Instant { Instant(milliseconds: 0) }
  /// Later than any deadline. Nothing may be added to it.
  @inlinable package static var never: Instant { Instant(milliseconds: .max) }

  @inlinable package static func + (instant: Instant, interval: Interval) -> Instant {
    Instant(milliseconds: instant.milliseconds + interval.milliseconds)
  }

  @inlinable package static func - (later: Instant, earlier: Instant) -> Interval {
    Interval(milliseconds: later.milliseconds - earlier.milliseconds)
  }

  /// Deadlines that are rounded alike come due together, and so cost one wake-up.
  package func rounded(upTo step: Interval) -> Instant {
    Instant(
      milliseconds: (milliseconds + step.milliseconds - 1) / step.milliseconds * step.milliseconds)
  }

  @inlinable package static func < (lhs: Instant, rhs: Instant) -> Bool {
    lhs.milliseconds < rhs.milliseconds
  }
}
