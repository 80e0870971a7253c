import EightwayWire

/// The work that waits for the store, which is given one job at a time. Whatever comes while the
/// disk is busy shares the next commit.
final class StoreQueue {
  private struct Task {
    let step: StoreJob.Step
    /// It stays on the loop, and so may hold what belongs there.
    let finish: (StoreFault?) -> Void
    let bytes: Int
  }

  private final class Answer<Value>: @unchecked Sendable { var value: Value? }

  /// About how much one job writes, and how much it reads.
  static let jobBytes = 4 << 20

  private var writes = Queue<Task>()
  private var reads = Queue<Task>()
  private var running: (writes: [Task], reads: [Task])?

  var isBusy: Bool { running != nil }
  var isEmpty: Bool { writes.isEmpty && reads.isEmpty }

  /// `then` is called once the write is on the disk, or has failed.
  func write<Value: Sendable>(
    bytes: Int, isUrgent: Bool = false,
    _ work: @escaping @Sendable (Archive) throws(StoreFault) -> Value,
    then: @escaping (Result<Value, StoreFault>) -> Void
  ) {
    let task = Self.task(bytes, work, then)
    if isUrgent { Self.prepend([task], to: &writes) } else { writes.append(task) }
  }

  func read<Value: Sendable>(
    bytes: Int, _ work: @escaping @Sendable (Archive) throws(StoreFault) -> Value,
    then: @escaping (Result<Value, StoreFault>) -> Void
  ) {
    reads.append(Self.task(bytes, work, then))
  }

  func fill(_ job: StoreJob) {
    let tasks = (writes: Self.take(from: &writes, 2), reads: Self.take(from: &reads, 1))
    (running, job.writes, job.reads) = (tasks, tasks.writes.map(\.step), tasks.reads.map(\.step))
  }

  func finish(_ job: StoreJob) {
    guard let (writes, reads) = running.take() else { return }
    let (writesLeft, readsLeft) = (job.report.writesLeft, job.report.readsLeft)
    Self.prepend(writes.suffix(writesLeft), to: &self.writes)
    Self.prepend(reads.suffix(readsLeft), to: &self.reads)
    for write in writes.dropLast(writesLeft) { write.finish(job.report.fault) }
    // A read can succeed where the writes before it have failed.
    for read in reads.dropLast(readsLeft) { read.finish(nil) }
  }

  func removeAll() { (writes, reads, running) = (Queue(), Queue(), nil) }

  private static func prepend(_ tasks: ArraySlice<Task>, to queue: inout Queue<Task>) {
    guard !tasks.isEmpty else { return }
    let others = queue.count
    for task in tasks { queue.append(task) }
    for _ in 0..<others { queue.dequeue().map { queue.append($0) } }
  }

  private static func take(from queue: inout Queue<Task>, _ shares: Int) -> [Task] {
    var (tasks, bytes) = ([Task](), 0)
    while bytes < shares * jobBytes, let task = queue.dequeue() {
      tasks.append(task)
      bytes += max(task.bytes, 4096)
    }
    return tasks
  }

  private static func task<Value: Sendable>(
    _ bytes: Int, _ work: @escaping @Sendable (Archive) throws(StoreFault) -> Value,
    _ then: @escaping (Result<Value, StoreFault>) -> Void
  ) -> Task {
    let answer = Answer<Value>()
    return Task(
      step: { archive throws(StoreFault) in answer.value = try work(archive) },
      finish: { fault in
        guard fault == nil, let value = answer.value.take() else {
          return then(.failure(fault ?? StoreFault("it cannot be read")))
        }
        then(.success(value))
      }, bytes: bytes)
  }
}
