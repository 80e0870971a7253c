import Dispatch
import Glibc

/// The requests to stop that this process gets, from now on.
func stopRequests(_ numbers: [Int32] = [SIGINT, SIGTERM]) -> AsyncStream<Int32> {
  AsyncStream { continuation in
    nonisolated(unsafe) let sources = numbers.map { number in
      let source = DispatchSource.makeSignalSource(signal: number, queue: .global())
      source.setEventHandler { continuation.yield(number) }
      signal(number, SIG_IGN)
      source.activate()
      return source
    }
    continuation.onTermination = { _ in for source in sources { source.cancel() } }
  }
}
