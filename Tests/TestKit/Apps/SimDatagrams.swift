import EightwayPeerCore
import EightwayRouter
import EightwayWire

/// Both directions of a peer's UDP to one run of a relay. It loses and reorders datagrams.
package final class SimDatagrams {
  private final class End: Transport {
    var datagrams: [[UInt8]] = []
    var isClosed = false
    var backlog: Int { 0 }

    func write(_ outbox: inout Outbox) {
      datagrams.append([])
      outbox.drain { datagrams[datagrams.count - 1] += $0 }
    }

    func close() { isClosed = true }
  }

  /// While true datagrams gather, and so arrive late.
  package var isDelayed = false
  private let (up, down) = (End(), End())
  private let core: PeerCore
  private unowned let relay: SimRelay
  private let runID: RelayRunID
  private var owner: Connection?

  init(from core: PeerCore, to relay: SimRelay, in world: World) {
    (self.core, self.relay, runID) = (core, relay, relay.runID)
    core.attach(datagrams: up, token: world.random.bytes(32), now: world.now)
  }

  /// Returns whether anything was on its way.
  func carry(in world: World) -> Bool {
    guard !isDelayed, !up.datagrams.isEmpty || !down.datagrams.isEmpty else { return false }
    func survivors(_ end: End) -> [[UInt8]] {
      exchange(&end.datagrams, with: []).filter { _ in world.random.chance(90) }
        .shuffled(using: &world.random)
    }
    for bytes in survivors(up) where relay.runID == runID {
      owner = bytes.withUnsafeBytes {
        relay.router?.receive(datagram: $0, over: down, on: owner, now: world.now)
      }
      relay.needsTurn = true
    }
    for bytes in survivors(down) where !up.isClosed {
      bytes.withUnsafeBytes { core.receive(datagram: $0, now: world.now) }
    }
    return true
  }
}
