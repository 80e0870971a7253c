import CEightwayUV
import EightwayPlatform
import EightwayWire

/// A libuv loop on its own thread, for the life of the process. Only `jobs` and `wake` are
/// touched from other threads.
final class UVLoop: EventLoop, @unchecked Sendable {
  let raw = UnsafeMutablePointer<uv_loop_t>.allocate(capacity: 1)
  let buffers = SharedBuffers()

  private let jobs = Locked<[@Sendable () -> Void]>([])
  private var wake: Handle<uv_async_t>!
  /// Active while an alarm is due, which keeps the poll from sleeping first.
  private var idle: Handle<uv_idle_t>!
  private var due = Queue<UVAlarm>()
  private var turns = TurnTimer()
  /// Handshakes that have begun have a thread of their own, so they do not wait behind a storm of
  /// new ones at each step.
  private let workers = (newcomers: Worker(), rest: Worker())

  init() {
    let status = uv_loop_init(raw)
    precondition(status == 0, "cannot start the event loop: \(describe(status))")
    eightway_measure_idle_time(raw)
    wake = Handle(owner: self) {
      uv_async_init(raw, $0) { unwrap($0?.pointee.data, as: UVLoop.self).runJobs() }
    }
    idle = Handle(owner: self) { uv_idle_init(raw, $0) }
    let check = Handle(owner: self) { uv_check_init(raw, $0) }
    uv_check_start(check.raw) { unwrap($0?.pointee.data, as: UVLoop.self).endTurn() }
    startThread { [self] in uv_run(raw, UV_RUN_DEFAULT) }
  }

  var now: Instant { Instant(milliseconds: Int64(uv_hrtime() / 1_000_000)) }

  func execute(_ work: @escaping @Sendable () -> Void) {
    jobs.withLock { $0.append(work) }
    uv_async_send(wake.raw)
  }

  func offload<Result: Sendable>(
    _ work: @escaping @Sendable () -> Result, then finish: @escaping (Result) -> Void
  ) {
    offload(isNewcomer: false, work, then: finish)
  }

  func offload<Result: Sendable>(
    isNewcomer: Bool, _ work: @escaping @Sendable () -> Result,
    then finish: @escaping (Result) -> Void
  ) {
    // It is given up on the loop, since it may hold the last reference to something of the loop's.
    let waiting = Unmanaged.passRetained(Completion(finish))
    (isNewcomer ? workers.newcomers : workers.rest).add { [self] in
      let result = work()
      execute { waiting.takeRetainedValue().finish(result) }
    }
  }

  var longestTurn: Int { turns.longest }
  var isStarved: Bool { turns.isStarved }

  func limitSocketBuffers(to bytes: Int) { buffers.mostKeepers = bytes / (34 << 10) }

  func makeAlarm(_ ring: @escaping () -> Void) -> any Alarm { UVAlarm(on: self, ring) }

  func listen(
    on address: Address, presenting certificate: @escaping () -> any Certificate,
    accept: @escaping (any Socket) -> Void
  ) throws(Failure) -> any Listener {
    try TCPListener(on: address, loop: self, spareFiles: 16) { [unowned self] handle in
      accept(
        TLSSocket(
          over: TCPStream(handle, loop: self), presenting: Self.own(certificate()), loop: self))
    }
  }

  func listenForDatagrams(
    on address: Address, presenting certificate: @escaping () -> any Certificate,
    accept: @escaping (any Socket) -> Void
  ) throws(Failure) -> any Listener {
    try DTLSListener(
      on: address, loop: self, context: { Self.own(certificate()).datagramContext }, accept: accept)
  }

  func dial(_ address: Address) -> any Socket { TLSSocket(dialling: address, loop: self) }

  /// On a thread of its own: in libuv's small pool, slow names would hold up the others, and the
  /// process could not exit until they were done.
  func resolve(_ address: Address, then finish: @escaping (Result<[Address], Failure>) -> Void) {
    let waiting = Unmanaged.passRetained(Completion(finish))
    startThread { [self] in
      let result = SocketAddress.resolve(address, flags: 0).map { $0.map(\.address) }
      execute { waiting.takeRetainedValue().finish(result) }
    }
  }

  func startDiscovery(
    browsing request: BrowseRequest?, handler: @escaping (DiscoveryEvent) -> Void
  ) -> any Discovery {
    AvahiDiscovery(browsing: request, loop: self, handler: handler)
  }

  func ringAtEndOfTurn(_ alarm: UVAlarm) {
    if due.isEmpty { uv_idle_start(idle.raw) { _ in } }
    due.append(alarm)
  }

  static func own(_ certificate: any Certificate) -> ServerCertificate {
    guard let own = certificate as? ServerCertificate else {
      preconditionFailure("the certificate is another platform's")
    }
    return own
  }

  private func runJobs() {
    let batch = jobs.withLock { jobs in
      defer { jobs = [] }
      return jobs
    }
    for job in batch { job() }
  }

  private func endTurn() {
    // An alarm that becomes due meanwhile waits a turn, so that reading is never starved.
    for _ in 0..<due.count { due.dequeue()?.ring() }
    if due.isEmpty { uv_idle_stop(idle.raw) }
    turns.endTurn(at: Int(uv_hrtime()), idleTime: Int(uv_metrics_idle_time(raw)))
  }
}

private final class Completion<Result>: @unchecked Sendable {
  let finish: (Result) -> Void

  init(_ finish: @escaping (Result) -> Void) { self.finish = finish }
}
