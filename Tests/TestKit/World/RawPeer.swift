import EightwayPeerCore
import EightwayWire

/// A client that writes whatever frames it likes, to see what the relay lets it get away with.
package final class RawPeer: Endpoint {
  package let signer: ToySigner
  package private(set) var frames: [RelayFrame] = []
  package private(set) var isClosed = false
  package private(set) var wire: Wire!
  /// If it is set, it gets what comes, in place of `frames`.
  var onBytes: (([UInt8]) -> Void)?
  private unowned let world: World
  private var reader = FrameReader()

  /// Connected, with nothing said yet.
  package init(in world: World, signer: ToySigner? = nil) {
    self.world = world
    self.signer = signer ?? ToySigner(using: &world.random)
    wire = world.dial(world.relays[0], from: self)
  }

  /// Through the handshake, and attached.
  package static func attached(
    to world: World, signer: ToySigner? = nil, run: UInt64 = 1, number: Int = 1,
    features: Features? = nil, credential: Credential? = nil
  ) -> RawPeer {
    let peer = RawPeer(in: world, signer: signer)
    let transcript = peer.greet { $0.claims = credential?.claims?.bytes ?? [] }!
    let proof = credential.map {
      transcript.proof(of: $0.secret, for: .peerKey, using: ToyCryptography())
    }
    peer.send(
      .proof(
        signature: peer.signer.sign(transcript.message(for: .identity)), keyProof: proof ?? []),
      .attach(
        run: run, number: number, name: try! DisplayName("raw"), info: .unknown, features: features)
    )
    return peer
  }

  /// Says hello, and returns what the proofs must cover if the relay answers with a challenge.
  package func greet(binding: [UInt8]? = nil, _ change: (inout Hello) -> Void = { _ in })
    -> Transcript?
  {
    var hello = Hello(
      service: try! ServiceType("chat"), publicKey: signer.publicKey, nonce: world.random.bytes(32))
    change(&hello)
    send(.hello(hello))
    guard case .challenge(let version, let nonce, _) = frames.last else { return nil }
    return Transcript(
      hello: hello, version: version, relayNonce: nonce, binding: binding ?? world.binding)
  }

  /// Passes the handshake as a relay, and returns the real one's node.
  package func becomeLink(key: SharedKey) -> RelayRunID {
    let transcript = greet { $0.role = Hello.linkRole }!
    send(
      .proof(
        signature: [], keyProof: transcript.proof(of: key, for: .peerKey, using: ToyCryptography()))
    )
    return world.relays[0].runID
  }

  package func send(_ frames: PeerFrame...) { send(bytes: frames.flatMap(\.encoded)) }

  package func send(bytes: [UInt8]) {
    wire.up.write(bytes)
    world.settle()
  }

  package func join(
    _ session: String = "lobby", life: UInt64 = 1, _ change: (inout JoinRequest) -> Void = { _ in }
  ) {
    var request = JoinRequest(slot: 1, life: life, session: try! Label(session), mesh: nil)
    change(&request)
    send(.join(request))
  }

  /// Why the relay closed the connection, if it has.
  package var closing: Failure? {
    if case .close(let failure, _) = frames.last { failure } else { nil }
  }

  package func receive(_ bytes: UnsafeRawBufferPointer, on wire: Wire) {
    if let onBytes { return onBytes(Array(bytes)) }
    frames += try! reader.all(RelayFrame.self, in: Array(bytes))
  }

  package func closed(_ wire: Wire) { isClosed = true }
}
