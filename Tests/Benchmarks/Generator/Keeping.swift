import EightwayClient
import EightwayPlatform
import EightwayWire
import FoundationEssentials

/// What `keeping.py` asks of a store. Each call makes a connection of its own.
protocol KeptLog {
  /// Returns once the server has confirmed them all. Their topics take turns.
  func write(_ count: Int, topics: Int) async throws
  /// Each waits for the last to be confirmed.
  func writeSingly(_ count: Int) async throws
  /// Checks that it is given the last `count` of `total`, in order.
  func read(last count: Int, of total: Int) async throws
}

/// Each message has 256 bytes, and starts with its number.
enum Numbered {
  static let size = 256

  static func message(_ number: Int) -> [UInt8] {
    var bytes = [UInt8](repeating: 46, count: size)
    bytes.withUnsafeMutableBytes { $0.storeBytes(of: number, as: Int.self) }
    return bytes
  }

  static func check(_ bytes: UnsafeRawBufferPointer, is number: Int) {
    precondition(bytes.count == size && bytes.loadUnaligned(as: Int.self) == number)
  }
}

func measureKeeping(in log: some KeptLog, messages: Int, topics: Int) async throws {
  func seconds(_ work: () async throws -> Void) async rethrows -> Double {
    let start = System.nanoseconds
    try await work()
    return Double(System.nanoseconds - start) / 1e9
  }
  let writing = try await seconds { try await log.write(messages, topics: topics) }
  let reading = try await seconds { try await log.read(last: messages, of: messages) }
  var tails: [Double] = []
  for _ in 0..<21 {
    tails.append(try await seconds { try await log.read(last: 100, of: messages) })
  }
  let singly = try await seconds { try await log.writeSingly(200) }
  let figures = [
    "kept_per_second": Double(messages) / writing, "read_per_second": Double(messages) / reading,
    "last_100_ms": tails.sorted()[10] * 1000, "confirm_ms": singly * 1000 / 200,
  ]
  say(String(decoding: try JSONEncoder().encode(figures), as: UTF8.self) + "\n")
}

/// Through the public API, with one call for each message.
struct EightwayLog: KeptLog {
  let address: Address

  func write(_ count: Int, topics: Int) async throws {
    let (session, names) = (try await join(), (0..<topics).map { "t\($0)" })
    for number in 0..<count {
      try await session.send(Data(Numbered.message(number)), topic: names[number % topics])
    }
    try await session.flush()
    await session.leave()
  }

  func writeSingly(_ count: Int) async throws {
    let session = try await join()
    for number in 0..<count {
      try await session.send(Data(Numbered.message(number)))
      try await session.flush()
    }
    await session.leave()
  }

  func read(last count: Int, of total: Int) async throws {
    let session = try await join()
    var next = total - count
    for try await item in try session.history(last: count < total ? count : nil) {
      guard case .message(let message) = item else { break }
      message.data.withUnsafeBytes { Numbered.check($0, is: next) }
      next += 1
    }
    precondition(next == total)
    await session.leave()
  }

  private func join() async throws -> Session {
    try await Peer(name: "bench").join(
      "bench", options: JoinOptions(relays: [address.description], publishesInfo: false))
  }
}
