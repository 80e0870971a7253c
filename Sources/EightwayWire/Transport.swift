/// Where protocol logic puts its output: a TLS socket, or a pipe in the simulation.
///
/// No method calls back into the caller; a failure is reported later, as a close.
package protocol Transport: AnyObject {
  /// Bytes written that the system has not yet taken.
  var backlog: Int { get }
  /// For a client: whether its machine has so much to do that answers are late whatever the path.
  var isStarved: Bool { get }

  /// Takes everything in `outbox` and leaves it empty.
  func write(_ outbox: inout Outbox)

  func close()

  /// Asks the system to take little more than it can send at once, so that what is written later
  /// and matters more does not wait behind the rest.
  func keepQueueShort()

  // The rest is for a relay, which shares its time and memory between many transports.

  /// From now on it reads at most `readSize` bytes at a time, and works on its backlog only a step
  /// for each `write`.
  func pace(readSize: @escaping () -> Int)
  /// Whether another `write` would move the backlog on, even with nothing new.
  var isWritable: Bool { get }
  /// The part of the backlog that is its own copy, and no longer refers to an outbox's bytes.
  var copiedBytes: Int { get }
  /// About how many nanoseconds the last `write` has left for the loop to spend later.
  var deferredWork: Int { get }

  /// What it has read already may still be reported after it has been told to stop.
  func setReading(_ isReading: Bool)
  /// Closes it, and frees its backlog at once.
  func abort()
}

extension Transport {
  package var isStarved: Bool { false }
  package func keepQueueShort() {}
  package func pace(readSize: @escaping () -> Int) {}
  package var isWritable: Bool { false }
  package var copiedBytes: Int { 0 }
  package var deferredWork: Int { 0 }
  package func setReading(_ isReading: Bool) {}
  package func abort() { close() }
}
