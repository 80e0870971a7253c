import EightwayWire

/// The relay's side of the handshake: who is this, and may they use that service? Each step asks
/// the policy afresh, since it may be reloaded in between.
enum Admission {
  /// A peer that has proved its ID, and the key or a pass if the service has a key.
  struct Admitted {
    let id: NodeID
    let service: ServiceType
    let grant: Grant
    /// As it was told them.
    let terms: Terms
  }

  case awaitingHello(nonce: [UInt8], binding: [UInt8], doubt: String?)
  case awaitingProof(Transcript, doubt: String?)
  /// Its signature is being checked off the loop. If that is good, it gets `welcome`.
  case verifying(Admitted, keyProof: [UInt8])
  case admitted(Admitted)
  /// Another relay, which has proved that link key.
  case link(SharedKey)
  /// It came at a limit, and is kept only until it can be told so.
  case turnedAway(Failure)

  enum Step {
    case answer(RelayFrame)
    case verify(SignatureCheck)
  }

  mutating func handle(_ frame: PeerFrame, in context: Context) throws(Failure) -> Step {
    switch (self, frame) {
    case (.turnedAway(let failure), _):
      throw failure

    case (.awaitingHello(let nonce, let binding, let doubt), .hello(let hello)):
      let (version, needsKey) = (Limits.version, try !Self.keys(for: hello, in: context).isEmpty)
      self = .awaitingProof(
        Transcript(hello: hello, version: version, relayNonce: nonce, binding: binding),
        doubt: doubt)
      return .answer(.challenge(version: version, nonce: nonce, needsKey: needsKey))

    case (.awaitingProof(let transcript, let doubt), .proof(let signature, let keyProof)):
      let (cryptography, hello) = (context.cryptography, transcript.hello)
      let check = SignatureCheck(
        signature: signature, message: transcript.message(for: .identity),
        publicKey: hello.publicKey)
      // A wrong binding spoils the key's proof too, and would pass for a wrong key.
      if let doubt, !check.run(using: cryptography) { throw Failure(.badIdentity, doubt) }
      let pass = try Self.pass(in: hello)
      func proof(under key: SharedKey, for purpose: Transcript.Purpose) -> [UInt8] {
        let secret = pass.map { Credential($0, under: key, using: cryptography).secret } ?? key
        return transcript.proof(of: secret, for: purpose, using: cryptography)
      }
      let key = try Self.keys(for: hello, in: context).first {
        proof(under: $0, for: .peerKey).matchesSecret(keyProof)
      }
      let proof = key.map { proof(under: $0, for: .relayKey) } ?? []
      guard hello.role != Hello.linkRole else {
        guard let key else { throw Failure(.badKey, "the link keys differ") }
        self = .link(key)
        return .answer(.welcome(keyProof: proof, terms: Terms()))
      }
      let grant = Grant(key: key, pass: pass)
      let terms = try grant.check(for: hello.service, under: context.policy, date: context.date)
        .terms
      let id = cryptography.id(ofPublicKey: hello.publicKey)
      self = .verifying(
        Admitted(id: id, service: hello.service, grant: grant, terms: terms), keyProof: proof)
      return .verify(check)

    default:
      throw .violation("a frame is out of place in the handshake")
    }
  }

  mutating func verified(_ isValid: Bool) throws(Failure) -> RelayFrame {
    guard isValid, case .verifying(let admitted, let proof) = self else {
      throw Failure(.badIdentity, "the signature does not prove the peer's ID")
    }
    self = .admitted(admitted)
    return .welcome(keyProof: proof, terms: admitted.terms)
  }

  private static func pass(in hello: Hello) throws(Failure) -> PassClaims? {
    guard !hello.claims.isEmpty else { return nil }
    // A pass must never open a link, even where the link key is a service key too.
    guard hello.role == Hello.peerRole, let claims = try? PassClaims(bytes: hello.claims) else {
      throw Failure(.badKey, "the pass is damaged, or is of a later version")
    }
    return claims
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
