import EightwayWire

/// The relay's side of the handshake: who is this, and may they use that service?
enum Admission {
  /// A peer that has proved its ID, and the key if the service has one.
  struct Admitted {
    let id: NodeID
    let service: ServiceType
    let policy: ServicePolicy
  }

  case awaitingHello(nonce: [UInt8], binding: [UInt8])
  case awaitingProof(Transcript, ServicePolicy)
  case admitted(Admitted)
  /// Another relay, which has proved the link key.
  case link

  /// Takes one step and returns the answer.
  mutating func handle(_ frame: PeerFrame, in context: Context) throws(Failure) -> RelayFrame {
    switch (self, frame) {
    case (.awaitingHello(let nonce, let binding), .hello(let hello)):
      let policy = try Self.policy(for: hello, in: context)
      let version = Limits.version
      self = .awaitingProof(
        Transcript(hello: hello, version: version, relayNonce: nonce, binding: binding), policy)
      return .challenge(version: version, nonce: nonce, needsKey: !policy.isOpen)

    case (.awaitingProof(let transcript, let policy), .proof(let signature, let keyProof)):
      let cryptography = context.cryptography
      let hello = transcript.hello
      let key = policy.keys.first {
        transcript.proof(of: $0, for: .peerKey, using: cryptography).matchesSecret(keyProof)
      }
      let isLink = hello.role == Hello.linkRole
      guard policy.isOpen || key != nil else {
        throw Failure(
          .badKey,
          isLink
            ? "the link keys differ"
            : "the key is not the one that the relay has for \(hello.service)")
      }
      let signed = transcript.message(for: .identity)
      guard isLink || cryptography.verify(signature, of: signed, publicKey: hello.publicKey) else {
        throw Failure(.badIdentity, "the signature does not prove the peer's ID")
      }
      let id = cryptography.id(ofPublicKey: hello.publicKey)
      self = isLink ? .link : .admitted(Admitted(id: id, service: hello.service, policy: policy))
      let proof = key.map { transcript.proof(of: $0, for: .relayKey, using: cryptography) }
      return .welcome(keyProof: proof ?? [], terms: policy.terms)

    default:
      throw .violation("a frame is out of place in the handshake")
    }
  }

  private static func policy(
    for hello: Hello, in context: Context
  ) throws(Failure) -> ServicePolicy {
    guard hello.versions.contains(Limits.version) else {
      throw Failure(
        .version,
        "the relay speaks protocol version \(Limits.version), and the client "
          + "\(hello.versions.lowerBound) to \(hello.versions.upperBound)")
    }
    if hello.role == Hello.linkRole {
      var policy = ServicePolicy()
      policy.keys = context.policy.linkKeys
      guard !policy.isOpen else {
        throw Failure(.badKey, "the relay that was dialled has no links in its config")
      }
      return policy
    }
    guard hello.role == Hello.peerRole else { throw .violation("role \(hello.role) is unknown") }
    guard let policy = context.policy.service(hello.service) else {
      throw Failure(.unknownService, "the relay does not serve \(hello.service)")
    }
    return policy
  }
}
