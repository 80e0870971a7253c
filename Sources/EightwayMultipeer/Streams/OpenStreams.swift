import EightwayClient
import EightwayPlatform
import Foundation

/// The streams that a session is writing.
final class OpenStreams: Sendable {
  private struct Entry {
    let peer: PeerID
    let state: StreamState
    let pump: Task<Void, Never>
  }

  private let entries = Locked<[ObjectIdentifier: Entry]>([:])

  func open(named name: String, to peer: SessionEngine.Connected) throws -> OutputStream {
    let (target, stream) = (
      try peer.session.openStream(named: name, to: peer.id.id), PeerOutputStream()
    )
    let state = stream.state
    entries.withLock {
      let pump = Task {
        await state.pump(to: target)
        entries.withLock { $0[ObjectIdentifier(state)] = nil }
      }
      $0[ObjectIdentifier(state)] = Entry(peer: peer.id.id, state: state, pump: pump)
    }
    return stream
  }

  /// For one peer, or for all.
  func fail(_ peer: PeerID? = nil) {
    for entry in entries.withLock({ $0.values }) where entry.peer == peer ?? entry.peer {
      entry.state.fail(MCError(.notConnected, "the peer is no longer connected"))
    }
  }

  /// Gives those that were closed some time to finish.
  func drain() async {
    let pumps = entries.withLock { $0.values.map(\.pump) }
    let limit = Task {
      try await Task.sleep(for: .seconds(10))
      for pump in pumps { pump.cancel() }
    }
    for pump in pumps { await pump.value }
    limit.cancel()
  }
}
