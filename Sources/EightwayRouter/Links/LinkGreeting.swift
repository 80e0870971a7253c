import EightwayWire

/// The dialling side of a link's handshake. It is a peer's, with the link key and no identity.
struct LinkGreeting {
  let hello: Hello
  let key: SharedKey
  private let binding: [UInt8]
  private var transcript: Transcript?

  init(key: SharedKey, nonce: [UInt8], binding: [UInt8]) throws(Failure) {
    self.key = key
    self.binding = binding
    hello = try .link(nonce: nonce)
  }

  /// Returns the answer, or nil once the other relay has proved the key.
  mutating func handle(_ frame: RelayFrame, using cryptography: any Cryptography) throws(Failure)
    -> PeerFrame?
  {
    switch (frame, transcript) {
    case (.challenge(let version, let nonce, _), nil) where hello.versions.contains(version):
      let transcript = Transcript(
        hello: hello, version: version, relayNonce: nonce, binding: binding)
      self.transcript = transcript
      return .proof(
        signature: [], keyProof: transcript.proof(of: key, for: .peerKey, using: cryptography))
    case (.welcome(let proof, _), let transcript?):
      guard transcript.proof(of: key, for: .relayKey, using: cryptography).matchesSecret(proof)
      else {
        throw Failure(.badKey, "that relay does not hold the link key")
      }
      return nil
    case (.close(let failure, _), _):
      throw failure
    default:
      throw .violation("a frame is out of place in the handshake")
    }
  }
}
