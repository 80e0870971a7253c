import EightwayWire

/// One direction of a network with a rate, a delay and jitter. Pipes that share one share its rate.
package final class Path {
  private unowned let world: World
  private let bytesPerSecond: Int
  private let delay: Int
  private let jitter: Int
  /// When all that it has been given will have left, in microseconds.
  private var busyUntil = 0

  fileprivate init(bytesPerSecond: Int, delay: Int, jitter: Int, in world: World) {
    (self.bytesPerSecond, self.delay, self.jitter) = (bytesPerSecond, delay, jitter)
    self.world = world
  }

  /// What it holds with no queue.
  var capacity: Int { bytesPerSecond * (delay + jitter) / 1000 }

  /// Always later than now.
  func arrival(of count: Int) -> Instant {
    busyUntil =
      max(busyUntil, Int(world.now.milliseconds) * 1000) + count * 1_000_000 / bytesPerSecond
    return Instant(milliseconds: Int64(busyUntil / 1000 + 1 + delay + world.random.int(0...jitter)))
  }
}

/// A path each way.
package struct Route {
  let up: Path
  let down: Path

  /// Times are in milliseconds. The round trip varies by up to `jitter`.
  package init(kilobits: Int, roundTrip: Int, jitter: Int = 0, in world: World) {
    func path() -> Path {
      Path(bytesPerSecond: kilobits * 125, delay: roundTrip / 2, jitter: jitter / 2, in: world)
    }
    (up, down) = (path(), path())
  }
}
