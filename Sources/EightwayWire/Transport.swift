/// Where protocol logic puts its output: a TLS socket, or a pipe in the simulation.
///
/// No method calls back into the caller; a failure is reported later, as a close.
package protocol Transport: AnyObject {
  /// Bytes written that the system has not yet taken.
  var backlog: Int { get }

  /// Takes everything in `outbox` and leaves it empty.
  func write(_ outbox: inout Outbox)

  func close()

  /// Asks the system to take little more than it can send at once, so that what is written later
  /// and matters more does not wait behind the rest.
  func keepQueueShort()
}

extension Transport {
  package func keepQueueShort() {}
}
