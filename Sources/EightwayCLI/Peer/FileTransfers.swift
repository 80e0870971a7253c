import EightwayClient
import EightwayPlatform
import EightwayWire

/// The files that a peer sends and receives while it goes on with everything else.
final class FileTransfers: Sendable {
  private let folder: String?
  private let largest: Int
  private let running = Locked(
    (last: 0, jobs: [Int: (transfer: FileTransfer, task: Task<Void, Never>)]()))

  private let isStopping = Locked(false)
  /// The shared files that are being fetched, or whose fetch could go better another time.
  private let unfetched = Locked(0)
  /// The names of those that this peer has shared, by ID.
  private let shared = Locked([String: String]())
  private let isWatchingReceipts = Locked(false)

  init(folder: String?, largest: Int) { (self.folder, self.largest) = (folder, largest) }

  func receive(_ file: IncomingFile, tell: @escaping @Sendable (Notification) -> Void) {
    let transfer = FileTransfer(name: file.name, other: file.sender, isOutgoing: false)
    let isStopping = isStopping.withLock { $0 }
    guard let folder, file.size <= largest, !isStopping else {
      let cause =
        folder == nil || isStopping
        ? "the receiver takes no files" : "the receiver takes no file over \(largest) bytes"
      file.decline(because: cause)
      return tell(.fileFailed(transfer, Failure(.declined, cause)))
    }
    start(transfer, tell: tell) {
      .received(transfer, size: file.size, path: try await file.save(in: folder, progress: $0))
    }
  }

  var hasFetchedAll: Bool { unfetched.withLock { $0 == 0 } }

  func fetch(_ file: SharedFile, tell: @escaping @Sendable (Notification) -> Void) {
    guard let folder else { return }
    let transfer = FileTransfer(name: file.name, other: file.sender, isOutgoing: false, id: file.id)
    guard file.size <= largest else {
      return tell(.fileFailed(transfer, Failure(.declined, "it is over \(largest) bytes")))
    }
    unfetched.withLock { $0 += 1 }
    guard !isStopping.withLock({ $0 }) else { return }
    start(transfer, tell: tell) { [self] in
      do {
        let path = try await file.save(in: folder, progress: $0)
        unfetched.withLock { $0 -= 1 }
        return .received(transfer, size: file.size, path: path)
      } catch {
        let isUnwanted = error is CancellationError && !isStopping.withLock { $0 }
        if isUnwanted || (error as? EightwayError)?.reason == .expired {
          unfetched.withLock { $0 -= 1 }
        }
        throw error
      }
    }
  }

  func share(
    _ path: String, named label: String?, in session: Session,
    tell: @escaping @Sendable (Notification) -> Void
  ) {
    let name = label ?? path.fileName
    start(FileTransfer(name: name, other: nil, isOutgoing: true), tell: tell) { [self] in
      let id = try await session.share(fileAt: path, named: name, progress: $0)
      remember(name, asShared: id)
      Task { await watchReceipts(in: session, tell: tell) }
      return .shared(name, id: id)
    }
  }

  func remember(_ name: String, asShared id: String) { shared.withLock { $0[id] = name } }

  /// Returns once it has told those so far, and goes on until the session ends. If it fails, so
  /// does whatever else needs the store.
  func watchReceipts(in session: Session, tell: @escaping @Sendable (Notification) -> Void) async {
    guard !isWatchingReceipts.withLock({ exchange(&$0, with: true) }) else { return }
    let (caughtUp, ending) = AsyncStream.makeStream(of: Void.self)
    Task { [self] in
      defer {
        isWatchingReceipts.withLock { $0 = false }
        ending.finish()
      }
      let receipts = session.receipts().makeAsyncIterator()
      while let receipt = try await receipts.next(onCaughtUp: { ending.finish() }) {
        tell(.receipt(receipt, name: shared.withLock { $0[receipt.fileID] }))
      }
    }
    for await _ in caughtUp {}
  }

  func send(
    _ path: String, named label: String?, to members: [Member], in session: Session,
    tell: @escaping @Sendable (Notification) -> Void
  ) {
    let name = label ?? path.fileName
    for member in members {
      start(FileTransfer(name: name, other: member, isOutgoing: true), tell: tell) {
        try await session.sendFile(at: path, named: name, to: member.id, progress: $0)
        return .sent(name, to: member)
      }
    }
  }

  /// With no name, all of them. Returns those that were under way.
  @discardableResult
  func cancel(_ name: String? = nil) -> [FileTransfer] {
    // The newest first, or each that ends would let a queued one start.
    let jobs = running.withLock { $0.jobs }.sorted { $0.key > $1.key }.map(\.value).filter {
      name == nil || $0.transfer.name == name
    }
    for job in jobs { job.task.cancel() }
    return jobs.map(\.transfer)
  }

  /// Cancels them all, and declines the offers that senders had queued behind them.
  func stop() -> [FileTransfer] {
    isStopping.withLock { $0 = true }
    return cancel()
  }

  func finish() async {
    while let job = running.withLock({ $0.jobs.values.first }) { await job.task.value }
  }

  private func start(
    _ transfer: FileTransfer, tell: @escaping @Sendable (Notification) -> Void,
    _ work: @escaping @Sendable ((TransferProgress) -> Void) async throws -> Notification
  ) {
    running.withLock { state in
      state.last += 1
      let task = Task { [number = state.last] in
        var (due, wait) = (ContinuousClock.now, TransferProgress.Wait?.none)
        do {
          tell(
            try await work { progress in
              let isNews = exchange(&wait, with: progress.waitingFor) != progress.waitingFor
              guard isNews || .now >= due || progress.completed == progress.total else { return }
              due = .now + .milliseconds(200)
              tell(.progress(transfer, progress))
            })
        } catch { tell(.fileFailed(transfer, error)) }
        running.withLock { $0.jobs[number] = nil }
      }
      state.jobs[state.last] = (transfer, task)
    }
  }
}
