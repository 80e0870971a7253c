import EightwayLoadTest

/// MQTT 3.1.1 at QoS 0. It cannot leave out the sender, so each sender has a topic, and each peer
/// subscribes to the others'.
struct MQTT: Dialect {
  let participant: Participant
  let greeting: [UInt8]
  let header: [UInt8]
  let trailer: [UInt8] = []

  init(_ participant: Participant, _ scenario: Scenario) {
    func text(_ text: String) -> [UInt8] { [0, UInt8(text.utf8.count)] + text.utf8 }
    func topic(_ place: Int) -> [UInt8] { text("g\(participant.session)/\(place)") }
    func packet(_ type: UInt8, _ body: [UInt8], plus payload: Int = 0) -> [UInt8] {
      let groups = Array(sequence(first: body.count + payload) { $0 > 127 ? $0 >> 7 : nil })
      return [type] + groups.map { UInt8($0 & 127) | ($0 > 127 ? 128 : 0) } + body
    }
    self.participant = participant
    let others = (0..<(scenario.senders ?? scenario.peers / scenario.sessions)).filter {
      $0 != participant.place
    }
    let filters: [UInt8] = (others.isEmpty ? [99] : others).flatMap { topic($0) + [0] }
    let connect = text("MQTT") + [4, 2, 0, 120] + text("c\(participant.number)")
    greeting = packet(0x10, connect) + packet(0x82, [0, 1] + filters)
    header = packet(0x30, topic(participant.place), plus: scenario.size)
  }

  func parse(_ bytes: UnsafeRawBufferPointer, at now: Int, answering outbox: inout [UInt8]) -> Int {
    var done = 0
    while true {
      var (size, body) = (0, done + 1)
      repeat {
        guard body < bytes.count else { return done }
        size |= Int(bytes[body] & 127) << (7 * (body - done - 1))
        body += 1
      } while bytes[body - 1] > 127
      guard body + size <= bytes.count else { return done }
      if bytes[done] >> 4 == 3 {
        let payload = body + 2 + Int(bytes[body + 1])
        participant.received(
          UnsafeRawBufferPointer(rebasing: bytes[payload..<body + size]), at: now)
      } else if bytes[done] >> 4 == 9 {
        participant.learnedOfEveryone()
        participant.joined()
      }
      done = body + size
    }
  }
}
