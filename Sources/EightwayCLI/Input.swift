import Dispatch
import EightwayWire
import Glibc

/// Standard input, read on a queue of its own so that waiting for it holds up no task.
enum Input {
  private static let queue = DispatchQueue(label: "input")

  /// The next bytes; none at the end.
  static func read() async throws -> [UInt8] {
    try await withCheckedThrowingContinuation { continuation in
      queue.async { continuation.resume(with: Result(catching: blockingRead)) }
    }
  }

  private static func blockingRead() throws -> [UInt8] {
    try [UInt8](unsafeUninitializedCapacity: 65_536) { buffer, filled in
      var count = -1
      while count < 0 {
        count = Glibc.read(STDIN_FILENO, buffer.baseAddress, buffer.count)
        guard count >= 0 || shouldRetry(STDIN_FILENO, for: POLLIN) else {
          throw Failure(.file, "cannot read the input: \(String(cString: strerror(errno)))")
        }
      }
      filled = count
    }
  }
}

/// Cuts bytes into lines, keeping no more of any than `limit`.
struct LineSplitter {
  struct Line {
    let number: Int
    /// The real size, which is more than `bytes` has if the line was over the limit.
    let size: Int
    let bytes: ArraySlice<UInt8>
  }

  private let limit: Int
  private var partial: [UInt8] = []
  private var partialSize = 0
  private var number = 0

  init(limit: Int) { self.limit = limit }

  /// The lines that `chunk` completes. An empty chunk is the end, which completes the last.
  mutating func lines(in chunk: [UInt8]) -> [Line] {
    guard !chunk.isEmpty else { return partialSize > 0 ? [line(endingWith: [])] : [] }
    var lines: [Line] = []
    var rest = chunk[...]
    while let end = rest.firstIndex(of: 10) {
      lines.append(line(endingWith: rest[..<end]))
      rest = rest[(end + 1)...]
    }
    keep(rest)
    return lines
  }

  private mutating func keep(_ bytes: ArraySlice<UInt8>) {
    partial += bytes.prefix(limit - partial.count)
    partialSize += bytes.count
  }

  private mutating func line(endingWith bytes: ArraySlice<UInt8>) -> Line {
    number += 1
    guard partialSize > 0 else { return Line(number: number, size: bytes.count, bytes: bytes) }
    keep(bytes)
    defer { (partial, partialSize) = ([], 0) }
    return Line(number: number, size: partialSize, bytes: partial[...])
  }
}
