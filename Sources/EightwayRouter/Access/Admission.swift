import EightwayWire

/// The relay's side of the handshake: who is this, and may they use that service? Each step asks
/// the policy afresh, since it may be reloaded in between.
enum Admission {
  /// A peer that has proved its ID, and the key if the service has one.
  struct Admitted {
    let id: NodeID
    let service: ServiceType
    let key: SharedKey?
    /// As it was told them.
    let terms: Terms
  }

  case awaitingHello(nonce: [UInt8], binding: [UInt8])
  case awaitingProof(Transcript)
  case admitted(Admitted)
  /// Another relay, which has proved that link key.
  case link(SharedKey)
  /// It came at a limit, and is kept only until it can be told so.
  case turnedAway(Failure)

  /// Takes one step and returns the answer.
  mutating func handle(_ frame: PeerFrame, in context: Context) throws(Failure) -> RelayFrame {
    switch (self, frame) {
    case (.turnedAway(let failure), _):
      throw failure

    case (.awaitingHello(let nonce, let binding), .hello(let hello)):
      let (version, needsKey) = (Limits.version, try !Self.keys(for: hello, in: context).isEmpty)
      self = .awaitingProof(
        Transcript(hello: hello, version: version, relayNonce: nonce, binding: binding))
      return .challenge(version: version, nonce: nonce, needsKey: needsKey)

    case (.awaitingProof(let transcript), .proof(let signature, let keyProof)):
      let (cryptography, hello) = (context.cryptography, transcript.hello)
      let key = try Self.keys(for: hello, in: context).first {
        transcript.proof(of: $0, for: .peerKey, using: cryptography).matchesSecret(keyProof)
      }
      let proof = key.map { transcript.proof(of: $0, for: .relayKey, using: cryptography) } ?? []
      guard hello.role != Hello.linkRole else {
        guard let key else { throw Failure(.badKey, "the link keys differ") }
        self = .link(key)
        return .welcome(keyProof: proof, terms: Terms())
      }
      let terms = try context.policy.admit(to: hello.service, with: key).terms
      let signed = transcript.message(for: .identity)
      guard cryptography.verify(signature, of: signed, publicKey: hello.publicKey) else {
        throw Failure(.badIdentity, "the signature does not prove the peer's ID")
      }
      let id = cryptography.id(ofPublicKey: hello.publicKey)
      self = .admitted(Admitted(id: id, service: hello.service, key: key, terms: terms))
      return .welcome(keyProof: proof, terms: terms)

    default:
      throw .violation("a frame is out of place in the handshake")
    }
  }

  /// None for an open service.
  private static func keys(for hello: Hello, in context: Context) throws(Failure) -> [SharedKey] {
    guard hello.versions.contains(Limits.version) else {
      throw Failure(
        .version,
        "the relay speaks protocol version \(Limits.version), and the client "
          + "\(hello.versions.lowerBound) to \(hello.versions.upperBound)")
    }
    if hello.role == Hello.linkRole {
      guard !context.policy.linkKeys.isEmpty else {
        throw Failure(.badKey, "the relay that was dialled has no links in its config")
      }
      return context.policy.linkKeys
    }
    guard hello.role == Hello.peerRole else { throw .violation("role \(hello.role) is unknown") }
    guard let service = context.policy.service(hello.service) else {
      throw .unserved(hello.service)
    }
    return service.keys
  }
}
