import EightwayLoadTest
import Glibc

/// Core NATS: one subject for each session, with no echo and no acknowledgements.
struct NATS: Dialect {
  let participant: Participant
  let greeting: [UInt8]
  let header: [UInt8]
  let trailer = Array("\r\n".utf8)

  init(_ participant: Participant, size: Int) {
    self.participant = participant
    let options = #"{"verbose":false,"pedantic":false,"protocol":1,"echo":false}"#
    greeting = Array("CONNECT \(options)\r\nSUB g\(participant.session) 1\r\nPING\r\n".utf8)
    header = Array("PUB g\(participant.session) \(size)\r\n".utf8)
  }

  func parse(_ bytes: UnsafeRawBufferPointer, at now: Int, answering outbox: inout [UInt8]) -> Int {
    guard let start = bytes.baseAddress else { return 0 }
    var done = 0
    while let found = memchr(start + done, 10, bytes.count - done) {
      let body = UnsafeRawPointer(found) - start + 1
      guard bytes[done] == UInt8(ascii: "M") else {
        if bytes[done...].starts(with: "PING".utf8) { outbox += "PONG\r\n".utf8 }
        if bytes[done...].starts(with: "PONG".utf8) {
          participant.learnedOfEveryone()
          participant.joined()
        }
        done = body
        continue
      }
      var (size, scale, digit) = (0, 1, body - 3)
      while bytes[digit] != 32 {
        (size, scale, digit) = (size + Int(bytes[digit] - 48) * scale, scale * 10, digit - 1)
      }
      guard body + size + 2 <= bytes.count else { break }
      participant.received(UnsafeRawBufferPointer(start: start + body, count: size), at: now)
      done = body + size + 2
    }
    return done
  }
}
