import EightwayPlatform

/// A result that one task waits for and anyone may supply. The first to supply it counts.
final class Promise: Sendable {
  private enum State {
    case pending(CheckedContinuation<Void, any Error>?)
    case kept(Result<Void, any Error>)
  }

  private let state = Locked(State.pending(nil))

  func keep(_ error: (any Error)? = nil) {
    let result = error.map(Result<Void, any Error>.failure) ?? .success(())
    let waiter = state.withLock { state -> CheckedContinuation<Void, any Error>? in
      guard case .pending(let waiter) = state else { return nil }
      state = .kept(result)
      return waiter
    }
    waiter?.resume(with: result)
  }

  var value: Void {
    get async throws {
      try await withCheckedThrowingContinuation { waiter in
        let result = state.withLock { state -> Result<Void, any Error>? in
          if case .kept(let result) = state { return result }
          state = .pending(waiter)
          return nil
        }
        if let result { waiter.resume(with: result) }
      }
    }
  }

  /// Waits, and calls `onCancel` if the task is cancelled; that should see the promise kept.
  func value(onCancel: @Sendable () -> Void) async throws {
    try await withTaskCancellationHandler(operation: { try await value }, onCancel: onCancel)
  }
}
