import EightwayWire
import Testing

@testable import EightwayLinux

@Suite struct DNSMessageTests {
  /// "a.b (2)" at port 7808 of h.local, which has two addresses. Later names point to the first.
  static let answer: [UInt8] = {
    func record(_ name: [UInt8], _ type: UInt8, _ data: [UInt8]) -> [UInt8] {
      name + [0, type, 0, 1, 0, 0, 0, 10, 0, UInt8(data.count)] + data
    }
    func labels(_ parts: String...) -> [UInt8] {
      parts.flatMap { [UInt8($0.utf8.count)] + $0.utf8 } + [0]
    }
    let host = labels("h", "local")
    let records = [
      record(labels("a.b (2)", "_EIGHTWAY", "_tcp", "local"), 33, [0, 0, 0, 0, 30, 128] + host),
      record([0xC0, 12], 16, [3] + "k=v".utf8), record(host, 1, [10, 0, 0, 1]),
      record(host, 28, [0xFE, 0x80] + [UInt8](repeating: 0, count: 13) + [1]),
    ]
    return [0, 0, 0x84, 0, 0, 0, 0, 4, 0, 0, 0, 0] + records.joined()
  }()

  @Test func anAdvertIsSeenAtEachOfItsAddresses() {
    let sightings = DNSMessage(Self.answer).sightings(of: RelayAdvert.type, on: 3)
    #expect(sightings.map(\.address?.description) == ["10.0.0.1:7808", "[fe80::1%3]:7808"])
    #expect(sightings.allSatisfy { $0.name == "a.b (2)" && $0.txt == [Array("k=v".utf8)] })
  }

  @Test func noCutOrChangedByteTrapsOrMakesMore() {
    for index in Self.answer.indices {
      #expect(
        DNSMessage(Array(Self.answer[..<index])).sightings(of: RelayAdvert.type, on: 1).isEmpty)
      for byte: UInt8 in [0, 1, 12, 63, 0xC0, 0xFF] {
        var packet = Self.answer
        packet[index] = byte
        #expect(DNSMessage(packet).sightings(of: RelayAdvert.type, on: 1).count <= 2)
      }
    }
  }
}
