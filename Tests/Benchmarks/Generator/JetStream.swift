import EightwayLinux
import EightwayPlatform
import EightwayWire
import Glibc

/// A stream with file storage and NATS's defaults, through the thinnest client that can use it.
struct JetStreamLog: KeptLog {
  /// The most publishes that await their acknowledgement, as in NATS's own Go client.
  private static let window = 4000

  let address: Address
  let platform: LinuxPlatform

  func create() async {
    await converse { client in
      client.request(
        "STREAM.CREATE.bench", #"{"name":"bench","subjects":["t.*"],"storage":"file"}"#)
      return { _, _ in true }
    }
  }

  func write(_ count: Int, topics: Int) async {
    await publish(count, topics: topics, window: Self.window)
  }

  func writeSingly(_ count: Int) async { await publish(count, topics: 1, window: 1) }

  /// As NATS's ordered consumers do: pushed, in memory, with flow control and no acknowledgements.
  /// It is spared the request that would tell it where the stream ends.
  func read(last count: Int, of total: Int) async {
    await converse { client in
      client.request(
        "CONSUMER.CREATE.bench",
        #"{"stream_name":"bench","config":{"deliver_subject":"\#(client.inbox).d","#
          + #""ack_policy":"none","max_deliver":1,"flow_control":true,"mem_storage":true,"#
          + #""idle_heartbeat":5000000000,"deliver_policy":"by_start_sequence","#
          + #""opt_start_seq":\#(total - count + 1)}}"#)
      var next = total - count
      return { isStored, body in
        guard isStored else { return false }
        Numbered.check(body, is: next)
        next += 1
        return next == total
      }
    }
  }

  private func publish(_ count: Int, topics: Int, window: Int) async {
    await converse { client in
      let heads = (0..<topics).map {
        Array("PUB t.\($0) \(client.inbox).r \(Numbered.size)\r\n".utf8)
      }
      var (sent, confirmed) = (0, 0)
      func fill() {
        while sent < min(count, confirmed + window) {
          client.output += heads[sent % topics]
          client.output += Numbered.message(sent)
          client.output += [13, 10]
          sent += 1
        }
      }
      fill()
      return { _, _ in
        confirmed += 1
        fill()
        return confirmed == count
      }
    }
  }

  private func converse(_ start: @escaping @Sendable (Connection) -> Connection.Handler) async {
    await withCheckedContinuation { continuation in
      platform.loop.execute {
        Connection(platform.dial(afterGreeting: address)).run(start) { continuation.resume() }
      }
    }
  }

  private final class Connection {
    /// Is given each stored message, or answer to a request, and returns whether that was the last.
    typealias Handler = (_ isStored: Bool, _ body: UnsafeRawBufferPointer) -> Bool

    let inbox = "i\(UInt32.random(in: 0 ... .max))"
    var output: [UInt8] = []

    private let socket: any Socket
    private var input: [UInt8] = []

    init(_ socket: any Socket) { self.socket = socket }

    func request(_ subject: String, _ json: String) {
      output += "PUB $JS.API.\(subject) \(inbox).r \(json.utf8.count)\r\n\(json)\r\n".utf8
    }

    func run(_ start: (Connection) -> Handler, then finish: @escaping () -> Void) {
      output += #"CONNECT {"verbose":false,"protocol":1,"headers":true}"#.utf8
      output += "\r\nSUB \(inbox).r 1\r\nSUB \(inbox).d 2\r\n".utf8
      let handler = start(self)
      socket.handler = { [self] event in
        if case .closed(let failure) = event { fatalError(failure.message) }
        if case .received(let bytes) = event {
          input += bytes
          guard let used = input.withUnsafeBytes({ parse($0, handler) }) else {
            socket.close()
            return finish()
          }
          input.removeFirst(used)
        }
        guard !output.isEmpty else { return }
        var outbox = Outbox()
        exchange(&output, with: []).withUnsafeBytes { outbox.append($0) }
        socket.write(&outbox)
      }
    }

    /// Returns how many bytes the whole packets took, or nil after the handler's last.
    private func parse(_ bytes: UnsafeRawBufferPointer, _ handler: Handler) -> Int? {
      var done = 0
      while let start = bytes.baseAddress, let found = memchr(start + done, 10, bytes.count - done)
      {
        let body = UnsafeRawPointer(found) - start + 1
        let line = bytes[done..<body - 2]
        guard line.starts(with: "MSG".utf8) || line.starts(with: "HMSG".utf8) else {
          if line.starts(with: "PING".utf8) { output += "PONG\r\n".utf8 }
          done = body
          continue
        }
        let size = line[(line.lastIndex(of: 32)! + 1)...].reduce(0) { 10 * $0 + Int($1 - 48) }
        guard body + size + 2 <= bytes.count else { break }
        done = body + size + 2
        if line.first == UInt8(ascii: "H") {
          // Flow control names a subject to answer on, and a heartbeat does not.
          let words = line.split(separator: 32)
          if words.count == 6 { output += "PUB ".utf8 + Array(words[3]) + " 0\r\n\r\n".utf8 }
          continue
        }
        let isStored = bytes[line.startIndex + 4] == UInt8(ascii: "t")
        precondition(isStored || !bytes[body..<done].prefix(90).contains(#""error""#.utf8))
        if handler(isStored, UnsafeRawBufferPointer(start: start + body, count: size)) {
          return nil
        }
      }
      return done
    }
  }
}
