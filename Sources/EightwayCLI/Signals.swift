import Dispatch
import Glibc

/// Those of these signals that the process gets, from now on.
func signals(_ numbers: [Int32], atOnce: @escaping @Sendable (Int32) -> Void = { _ in })
  -> AsyncStream<Int32>
{
  AsyncStream { continuation in
    nonisolated(unsafe) let sources = numbers.map { number in
      let source = DispatchSource.makeSignalSource(signal: number, queue: .global())
      source.setEventHandler {
        atOnce(number)
        continuation.yield(number)
      }
      signal(number, SIG_IGN)
      source.activate()
      return source
    }
    continuation.onTermination = { _ in for source in sources { source.cancel() } }
  }
}

/// False under `nohup`.
var heedsHangUp: Bool {
  var action = sigaction()
  sigaction(SIGHUP, nil, &action)
  return action.__sigaction_handler.sa_handler == nil
}

/// Once it has been told to stop, a process must not hang on a reader of its output.
func exitSoonInAnyCase() {
  DispatchQueue.global().asyncAfter(deadline: .now() + 3) { _exit(1) }
}
