import EightwayPeerCore
import EightwayWire

/// An app's hold on a read, a fetch or a share. Releasing it cancels that.
final class StoreHandle<Work: StoreTask>: Sendable {
  let session: Session
  /// Touched only under the client's lock.
  private let work: Work

  init(_ work: Work, in session: Session) {
    (self.work, self.session) = (work, session)
    session.client.update { _ in _ = session.sessionCore.store.start(work) }
  }

  deinit { session.client.update { _ in work.cancel() } }

  func read<Result>(_ body: (Work) -> Result) -> Result {
    session.client.update { _ in body(work) }
  }

  /// Tries `step` whenever something has happened, until it gives a result.
  func advance<Result>(_ step: (Work) throws(Failure) -> Result?) async throws -> Result {
    try await session.client.retry { () throws(Failure) in
      try step(work)
    } after: {
      session.sessionCore.store.wait(for: work)
    }
  }

  /// Likewise for a stream, which ends quietly when its session is left or its task is cancelled.
  func next<Result>(_ step: (Work) throws(Failure) -> Result?) async throws -> Result? {
    do { return try await advance(step) } catch {
      guard error is CancellationError || (error as? EightwayError)?.reason == .left else {
        throw error
      }
      return nil
    }
  }
}
