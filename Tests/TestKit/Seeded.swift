import EightwayWire

/// SplitMix64: the same seed gives the same run on every machine.
package struct Seeded: RandomNumberGenerator {
  private var state: UInt64

  package init(_ seed: UInt64) { state = seed }

  package mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ (mixed >> 27)) &* 0x94D0_49BB_1331_11EB
    return mixed ^ (mixed >> 31)
  }

  package mutating func int(_ range: ClosedRange<Int>) -> Int { .random(in: range, using: &self) }

  package mutating func chance(_ percent: Int) -> Bool { int(0...99) < percent }

  package mutating func pick<Element>(_ elements: [Element]) -> Element? {
    elements.randomElement(using: &self)
  }
}

/// Fast and repeatable, with no strength at all. The real primitives have tests of their own.
package struct ToyCryptography: Cryptography {
  package init() {}

  package func sha256(_ message: [UInt8]) -> [UInt8] {
    var random = Seeded(
      message.reduce(0xCBF2_9CE4_8422_2325) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 })
    return (0..<4).flatMap { _ in withUnsafeBytes(of: random.next(), Array.init) }
  }

  package func hmacSHA256(_ message: [UInt8], key: [UInt8]) -> [UInt8] { sha256(key + message) }

  package func verify(_ signature: [UInt8], of message: [UInt8], publicKey: [UInt8]) -> Bool {
    signature == sha256(publicKey + message)
  }
}

package struct ToySigner: Signer {
  package let publicKey: [UInt8]

  package init(using random: inout Seeded) { publicKey = random.bytes(8) }

  package var id: NodeID { ToyCryptography().id(ofPublicKey: publicKey) }

  package func sign(_ message: [UInt8]) -> [UInt8] { ToyCryptography().sha256(publicKey + message) }
}

extension Frame {
  package var encoded: [UInt8] {
    var (outbox, bytes) = (Outbox(), [UInt8]())
    encode(to: &outbox)
    outbox.drain { bytes += $0 }
    return bytes
  }
}

extension Batch {
  package init(_ messages: [[UInt8]], topic: String = "") {
    self.init(topic: try! Topic(topic))
    for message in messages { message.withUnsafeBytes { append($0) } }
  }
}
