import Dispatch
import EightwayPlatform
import Glibc

/// Standard output or error, written from a queue of its own. What is given goes out at once, yet
/// a slow reader blocks nobody, and under load many lines share one write.
final class Output: Sendable {
  private struct State {
    var pending: [UInt8] = []
    /// With what is being written now.
    var unwritten = 0
    var isBroken = false
    var waiters: [CheckedContinuation<Void, Never>] = []
  }

  static let standard = Output(STDOUT_FILENO)
  static let errors = Output(STDERR_FILENO)

  private static let room = 256 << 10
  /// Room is made in steps this small, so that a slow reader is seen to make steady progress.
  private static let step = 16 << 10

  private let file: Int32
  private let queue = DispatchQueue(label: "output")
  private let state = Locked(State())

  private init(_ file: Int32) { self.file = file }

  /// Whether too much is waiting. The caller should then `waitForRoom`, or drop its line.
  var isFull: Bool { state.withLock { $0.unwritten > Self.room } }
  /// Whether the reader has gone, or the disk is full.
  var isBroken: Bool { state.withLock { $0.isBroken } }

  func print(_ line: String) { write { $0 += (line + "\n").utf8 } }

  func write(_ append: (inout [UInt8]) -> Void) {
    let isFirst = state.withLock { state in
      let before = state.pending.count
      append(&state.pending)
      state.unwritten += state.pending.count - before
      return before == 0
    }
    if isFirst { queue.async { self.drain() } }
  }

  /// Returns once it is written, so that it comes before anything on the other output.
  func writeNow(_ text: String) {
    write { $0 += text.utf8 }
    queue.sync {}
  }

  func waitForRoom() async {
    await withCheckedContinuation { waiter in
      let hasRoom = state.withLock { state in
        if state.unwritten > Self.room { state.waiters.append(waiter) }
        return state.unwritten <= Self.room
      }
      if hasRoom { waiter.resume() }
    }
  }

  /// Returns once everything given so far has been written.
  func finish() async {
    await withCheckedContinuation { continuation in queue.async { continuation.resume() } }
  }

  private func drain() {
    var rest = state.withLock { exchange(&$0.pending, with: []) }[...]
    while !rest.isEmpty {
      let count = rest.withUnsafeBytes {
        Glibc.write(file, $0.baseAddress, min($0.count, Self.step))
      }
      let isBroken = count < 0 && !shouldRetry(file, for: POLLOUT)
      let done = isBroken ? rest.count : max(0, count)
      rest.removeFirst(done)
      let waiters = state.withLock { state in
        state.isBroken = state.isBroken || isBroken
        state.unwritten -= done
        return state.unwritten <= Self.room ? exchange(&state.waiters, with: []) : []
      }
      for waiter in waiters { waiter.resume() }
    }
  }
}

/// After a failed read or write: waits if the descriptor is merely non-blocking and not ready.
func shouldRetry(_ file: Int32, for event: Int32) -> Bool {
  guard errno == EAGAIN else { return errno == EINTR }
  var request = pollfd(fd: file, events: Int16(event), revents: 0)
  poll(&request, 1, -1)
  return true
}
