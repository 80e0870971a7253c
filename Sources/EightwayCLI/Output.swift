import Dispatch
import EightwayPlatform
import Glibc

/// Standard output or error, written from a queue of its own. What is given goes out at once, yet
/// a slow reader blocks nobody, and under load many lines share one write.
final class Output: Sendable {
  private struct State {
    var pending: [UInt8] = []
    var isWriting = false
    var isBroken = false
  }

  static let standard = Output(STDOUT_FILENO)
  static let errors = Output(STDERR_FILENO)

  private static let room = 256 << 10

  private let file: Int32
  private let queue = DispatchQueue(label: "output")
  private let state = Locked(State())

  private init(_ file: Int32) { self.file = file }

  /// Whether too much is waiting. The caller should then wait with `finish`, or drop its line.
  var isFull: Bool { state.withLock { $0.pending.count > Self.room } }
  /// Whether the reader has gone, or the disk is full.
  var isBroken: Bool { state.withLock { $0.isBroken } }

  func print(_ line: String) { write { $0 += (line + "\n").utf8 } }

  func write(_ append: (inout [UInt8]) -> Void) {
    let isIdle = state.withLock { state in
      if !state.isBroken { append(&state.pending) }
      defer { state.isWriting = true }
      return !state.isWriting
    }
    if isIdle { queue.async { self.drain() } }
  }

  /// Returns once everything given so far has been written.
  func finish() async {
    await withCheckedContinuation { continuation in queue.async { continuation.resume() } }
  }

  private func drain() {
    var bytes: [UInt8] = []
    while true {
      bytes.removeAll(keepingCapacity: true)
      state.withLock { state in
        swap(&bytes, &state.pending)
        state.isWriting = !bytes.isEmpty
      }
      guard !bytes.isEmpty else { return }
      if !writeAll(bytes[...]) { state.withLock { $0.isBroken = true } }
    }
  }

  private func writeAll(_ bytes: ArraySlice<UInt8>) -> Bool {
    var rest = bytes
    while !rest.isEmpty {
      let count = rest.withUnsafeBytes { Glibc.write(file, $0.baseAddress, $0.count) }
      guard count >= 0 || shouldRetry(file, for: POLLOUT) else { return false }
      rest.removeFirst(max(0, count))
    }
    return true
  }
}

/// After a failed read or write: waits if the descriptor is merely non-blocking and not ready.
func shouldRetry(_ file: Int32, for event: Int32) -> Bool {
  guard errno == EAGAIN else { return errno == EINTR }
  var request = pollfd(fd: file, events: Int16(event), revents: 0)
  poll(&request, 1, -1)
  return true
}
