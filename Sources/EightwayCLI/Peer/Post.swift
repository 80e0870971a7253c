import EightwayClient
import EightwayPlatform
import EightwayWire

/// The files that a peer sends and receives while it goes on with everything else.
final class Post: Sendable {
  private let folder: String?
  private let largest: Int
  private let running = Locked((last: 0, jobs: [Int: (parcel: Parcel, task: Task<Void, Never>)]()))

  init(folder: String?, largest: Int) { (self.folder, self.largest) = (folder, largest) }

  func receive(_ file: IncomingFile, tell: @escaping @Sendable (News) -> Void) {
    let parcel = Parcel(name: file.name, partner: file.sender, isOurs: false)
    guard let folder, file.size <= largest else {
      let cause =
        folder == nil
        ? "the receiver takes no files" : "the receiver takes no file over \(largest) bytes"
      file.decline(because: cause)
      return tell(.fileFailed(parcel, Failure(.declined, cause)))
    }
    start(parcel, tell: tell) {
      .received(file, path: try await file.save(in: folder, progress: $0))
    }
  }

  func send(
    _ path: String, named label: String?, to members: [Member], in session: Session,
    tell: @escaping @Sendable (News) -> Void
  ) {
    let name = label ?? path.pathParts.last ?? path
    for member in members {
      start(Parcel(name: name, partner: member, isOurs: true), tell: tell) {
        try await session.sendFile(at: path, named: name, to: member.id, progress: $0)
        return .sent(name, to: member)
      }
    }
  }

  /// With no name, all of them. Returns those that were under way.
  @discardableResult
  func cancel(_ name: String? = nil) -> [Parcel] {
    let jobs = running.withLock { $0.jobs.values.filter { name == nil || $0.parcel.name == name } }
    for job in jobs { job.task.cancel() }
    return jobs.map(\.parcel)
  }

  func finish() async {
    while let job = running.withLock({ $0.jobs.values.first }) { await job.task.value }
  }

  private func start(
    _ parcel: Parcel, tell: @escaping @Sendable (News) -> Void,
    _ work: @escaping @Sendable ((TransferProgress) -> Void) async throws -> News
  ) {
    running.withLock { state in
      state.last += 1
      let task = Task { [number = state.last] in
        var due = ContinuousClock.now
        do {
          tell(
            try await work { progress in
              guard .now >= due || progress.completed == progress.total else { return }
              due = .now + .milliseconds(200)
              tell(.progress(parcel, progress))
            })
        } catch { tell(.fileFailed(parcel, error)) }
        running.withLock { $0.jobs[number] = nil }
      }
      state.jobs[state.last] = (parcel, task)
    }
  }
}
