#if canImport(Network)
  import Dispatch
  import EightwayPlatform
  import EightwayWire
  import Network

  /// A serial queue, on which Network.framework calls back too.
  final class QueueLoop: EventLoop {
    let queue = DispatchQueue(label: "Eightway")

    var now: Instant { Instant(milliseconds: Int64(System.nanoseconds / 1_000_000)) }

    func execute(_ work: @escaping @Sendable () -> Void) { queue.async(execute: work) }
    func makeAlarm(_ ring: @escaping () -> Void) -> any Alarm { QueueAlarm(on: self, ring) }

    func listen(
      on address: Address, presenting certificate: @escaping () -> any Certificate,
      accept: @escaping (any Socket) -> Void
    ) throws(Failure) -> any Listener {
      throw .cannotHost
    }

    func listenForDatagrams(
      on address: Address, presenting certificate: @escaping () -> any Certificate,
      accept: @escaping (any Socket) -> Void
    ) throws(Failure) -> any Listener {
      throw .cannotHost
    }

    /// Bonjour gives names and not addresses, so with port 0 the host is a relay's instance name.
    func dial(_ address: Address) -> any Socket {
      let endpoint: NWEndpoint =
        address.port == 0
        ? .service(name: address.host, type: RelayAdvert.type, domain: "local.", interface: nil)
        : .hostPort(
          host: NWEndpoint.Host(address.host), port: NWEndpoint.Port(integerLiteral: address.port))
      return NetworkSocket(to: endpoint, forDatagrams: false, on: queue)
    }

    func startDiscovery(
      browsing request: BrowseRequest?, handler: @escaping (DiscoveryEvent) -> Void
    ) -> any Discovery {
      Bonjour(browsing: request, on: queue, handler: handler)
    }
  }

  /// It belongs to the queue.
  private final class QueueAlarm: Alarm, @unchecked Sendable {
    private let loop: QueueLoop
    private let timer: any DispatchSourceTimer
    private var action: (() -> Void)?
    private var isDue = false

    init(on loop: QueueLoop, _ action: @escaping () -> Void) {
      (self.loop, self.action, timer) = (
        loop, action, DispatchSource.makeTimerSource(queue: loop.queue)
      )
      timer.setEventHandler { [weak self] in self?.ringThisTurn() }
      timer.activate()
    }

    func ringThisTurn() {
      guard !exchange(&isDue, with: true) else { return }
      loop.execute { [self] in
        isDue = false
        action?()
      }
    }

    func set(to instant: Instant) {
      timer.schedule(
        deadline: instant == .never
          ? .distantFuture : .now() + .milliseconds(Int((instant - loop.now).milliseconds)))
    }

    func cancel() {
      action = nil
      timer.cancel()
    }
  }
#endif
