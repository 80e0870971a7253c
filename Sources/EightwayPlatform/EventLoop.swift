import EightwayWire

/// Only `now` and `execute` may be used from other threads. Everything else, and all that it
/// returns, belongs to the loop's thread, where every handler is called too.
package protocol EventLoop: AnyObject, Sendable {
  var now: Instant { get }

  func execute(_ work: @escaping @Sendable () -> Void)

  /// Does a signature's worth of `work` on another thread, and then calls `finish` on the loop.
  func offload<Result: Sendable>(
    _ work: @escaping @Sendable () -> Result, then finish: @escaping (Result) -> Void)

  /// The longest that one turn has taken in the last minute, in nanoseconds.
  var longestTurn: Int { get }
  /// Whether its turns have lately been too long for any one connection to be the cause.
  var isStarved: Bool { get }

  /// Bounds the buffers that busy sockets keep for speed.
  func limitSocketBuffers(to bytes: Int)

  func makeAlarm(_ ring: @escaping () -> Void) -> any Alarm

  /// `certificate` is asked for each connection, just before `accept`.
  func listen(
    on address: Address, presenting certificate: @escaping () -> any Certificate,
    accept: @escaping (any Socket) -> Void
  ) throws(Failure) -> any Listener

  /// DTLS 1.2. `accept` is given only those who have shown that they can receive at their address.
  func listenForDatagrams(
    on address: Address, presenting certificate: @escaping () -> any Certificate,
    accept: @escaping (any Socket) -> Void
  ) throws(Failure) -> any Listener

  /// Never blocks, even to resolve a name. A failure is reported as `closed`.
  func dial(_ address: Address) -> any Socket

  /// The addresses that a name stands for now. `finish` is called later, never from here.
  func resolve(_ address: Address, then finish: @escaping (Result<[Address], Failure>) -> Void)

  func startDiscovery(
    browsing request: BrowseRequest?, handler: @escaping (DiscoveryEvent) -> Void
  ) -> any Discovery

  /// Whether a relay on this machine may be there with no advert, as where Avahi is not running.
  var hasUnadvertisedRelays: Bool { get }

  /// Starts with the present state, if that is not the usual one. Nil where nothing is ever said.
  func watchSystem(_ handler: @escaping (SystemEvent) -> Void) -> SystemWatch?
}

/// Rings at the end of a turn of the loop, after that turn's reads. So a deadline never fires
/// ahead of the data that would have met it, and all of a turn's output leaves in one write.
package protocol Alarm: AnyObject {
  func ringThisTurn()
  /// Replaces any earlier time.
  func set(to instant: Instant)
  /// Frees it for good.
  func cancel()
}

package protocol Listener: AnyObject {
  /// With the real port once it is ready, if 0 was asked for.
  var address: Address { get }
  /// `handler` gets nil when it is ready, which may be during this call, and any failure after that.
  func watch(_ handler: @escaping (Failure?) -> Void)
  func close()
}

extension Listener {
  package func watch(_ handler: @escaping (Failure?) -> Void) { handler(nil) }
}

/// A TLS 1.3 connection. It may be written to once it is secured, and says nothing after `close`.
package protocol Socket: Transport {
  var remoteAddress: String { get }
  var handler: ((SocketEvent) -> Void)? { get set }

  /// A DTLS socket to the same place, on which each write and each `received` is one datagram.
  func openDatagrams() -> (any Socket)?

  /// Asks both ends for packets that fit the smallest MTU. Call it in the turn that dials.
  func useSmallPackets()

  /// Where a name was dialled and one of its addresses has answered, those that were not tried.
  var untriedAddresses: [Address] { get }
}

extension Socket {
  package func useSmallPackets() {}
  package var untriedAddresses: [Address] { [] }
}

/// A reliable stream of bytes that TLS can run over. It reports `received`, `drained` and `closed`.
package protocol Carrier: AnyObject {
  var handler: ((SocketEvent) -> Void)? { get set }
  var remoteAddress: String { get }
  var backlog: Int { get }

  func write(_ bytes: UnsafeRawBufferPointer)
  func close()
}

package enum SocketEvent {
  /// TLS is up, with this certificate of the listener's.
  case secured(CertificateSummary)
  /// The bytes are valid only during the call.
  case received(UnsafeRawBufferPointer)
  /// The backlog has shrunk.
  case drained
  case closed(Failure)
}

/// Only a loop that runs a busy relay needs better than these.
extension EventLoop {
  package func offload<Result: Sendable>(
    _ work: @escaping @Sendable () -> Result, then finish: @escaping (Result) -> Void
  ) {
    nonisolated(unsafe) let finish = finish
    execute { finish(work()) }
  }

  package func resolve(
    _ address: Address, then finish: @escaping (Result<[Address], Failure>) -> Void
  ) {
    offload({ .success([address]) }, then: finish)
  }

  package var longestTurn: Int { 0 }
  package var isStarved: Bool { false }
  package func limitSocketBuffers(to bytes: Int) {}
  package var hasUnadvertisedRelays: Bool { true }
  package func watchSystem(_ handler: @escaping (SystemEvent) -> Void) -> SystemWatch? { nil }
}

extension EventLoop {
  /// Runs `work` on the loop and waits for its result.
  package func run<Result: Sendable>(
    _ work: @escaping @Sendable () throws -> Result
  ) async throws -> Result {
    try await withCheckedThrowingContinuation { continuation in
      execute { continuation.resume(with: Swift.Result(catching: work)) }
    }
  }
}
