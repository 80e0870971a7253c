import EightwayClient
import EightwayLoadTest
import EightwayPlatform
import EightwayWire
import FoundationEssentials

/// One peer sends to another, each with one call for each message.
func measureClient(at address: Address, _ scenario: Scenario) async throws {
  let count = 3_000_000
  let options = JoinOptions(relays: [address.description], publishesInfo: false)
  let reader = try await Peer(name: "reader").join("bench", options: options)
  let sender = try await Peer(name: "sender").join("bench", options: options)
  let start = System.nanoseconds
  async let sending: Void = {
    let data = Data(count: scenario.size)
    for _ in 0..<count { try await sender.send(data) }
    try await sender.flush()
  }()
  var received = 0
  for try await case .message(let message) in reader.events
  where message.data.count == scenario.size {
    received += 1
    if received == count { break }
  }
  try await sending
  say("{\"per_second\": \(Double(received) * 1e9 / Double(System.nanoseconds - start))}\n")
}
