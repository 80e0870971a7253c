import EightwayClient
import EightwayPlatform
import EightwayWire

/// The files that a peer sends and receives while it goes on with everything else.
final class Post: Sendable {
  private let folder: String?
  private let largest: Int
  private let running = Locked((last: 0, tasks: [Int: Task<Void, Never>]()))

  init(folder: String?, largest: Int) { (self.folder, self.largest) = (folder, largest) }

  func receive(_ file: IncomingFile, tell: @escaping @Sendable (News) -> Void) {
    guard let folder, file.size <= largest else {
      let cause =
        folder == nil
        ? "the receiver takes no files" : "the receiver takes no file over \(largest) bytes"
      file.decline(because: cause)
      return tell(.fileFailed(file.name, file.sender, Failure(.declined, cause), isOurs: false))
    }
    start {
      do {
        let path = try await file.save(in: folder) { tell(.progress(file.name, $0)) }
        tell(.received(file, path: path))
      } catch { tell(.fileFailed(file.name, file.sender, error, isOurs: false)) }
    }
  }

  func send(
    _ path: String, named label: String?, to members: [Member], in session: Session,
    tell: @escaping @Sendable (News) -> Void
  ) {
    let name = label ?? path.pathParts.last ?? path
    for member in members {
      start {
        do {
          try await session.sendFile(at: path, named: name, to: member.id) {
            tell(.progress(name, $0))
          }
          tell(.sent(name, to: member))
        } catch { tell(.fileFailed(name, member, error, isOurs: true)) }
      }
    }
  }

  func cancel() { for task in running.withLock({ $0.tasks.values }) { task.cancel() } }

  func finish() async {
    while let task = running.withLock({ $0.tasks.values.first }) { await task.value }
  }

  private func start(_ work: @escaping @Sendable () async -> Void) {
    running.withLock { state in
      state.last += 1
      state.tasks[state.last] = Task { [number = state.last] in
        await work()
        running.withLock { $0.tasks[number] = nil }
      }
    }
  }
}
