import EightwayWire

/// Who a client is, and what it asks of a relay.
package struct Credentials: Sendable {
  package let service: ServiceType
  package let signer: any Signer
  package let credential: Credential?
  package let cryptography: any Cryptography

  package init(
    service: ServiceType, signer: any Signer, credential: Credential?,
    cryptography: any Cryptography
  ) {
    self.service = service
    self.signer = signer
    self.credential = credential
    self.cryptography = cryptography
  }
}

/// The client's side of the handshake. It is apart from `PeerCore`, so that a client can try one
/// relay while it still uses another, and it gives away neither name nor info.
package struct ClientHandshake {
  package enum Outcome {
    /// Nothing else but `close` comes from the relay until the client attaches.
    case welcomed(Terms)
    case refused(Failure, mayRetry: Bool)
  }

  private let credentials: Credentials
  private var hello: Hello
  private let binding: [UInt8]
  private var transcript: Transcript?
  private var terms: Terms?
  private var reader = FrameReader()

  /// Writes `hello`. `binding` is the hash of the certificate that the relay presented.
  package init(
    _ credentials: Credentials, nonce: [UInt8], binding: [UInt8], over transport: any Transport
  ) {
    self.credentials = credentials
    self.binding = binding
    hello = Hello(
      service: credentials.service, publicKey: credentials.signer.publicKey, nonce: nonce)
    hello.claims = credentials.credential?.claims?.bytes ?? []
    transport.write(.hello(hello))
  }

  /// Returns nil while the handshake goes on.
  package mutating func receive(
    _ bytes: UnsafeRawBufferPointer, over transport: any Transport
  ) -> Outcome? {
    var input = ByteReader(bytes)
    let limit = Limits.handshakeFrameBytes
    do throws(Failure) {
      while let frame = try reader.next(RelayFrame.self, from: &input, limit: limit) {
        switch frame {
        case .challenge(let version, let nonce, let needsKey) where transcript == nil:
          transport.write(try answer(version: version, nonce: nonce, needsKey: needsKey))
        case .welcome(let keyProof, let terms):
          try check(keyProof)
          self.terms = terms
        case .close(let failure, let mayRetry):
          return .refused(failure, mayRetry: mayRetry)
        default:
          guard terms != nil else { throw .violation("a frame is out of place in the handshake") }
        }
      }
      // A `close` may be right behind `welcome`, and the next reader must not start in its middle.
      return reader.gatheredSize == 0 ? terms.map(Outcome.welcomed) : nil
    } catch {
      return .refused(error, mayRetry: false)
    }
  }

  private mutating func answer(
    version: Int, nonce: [UInt8], needsKey: Bool
  ) throws(Failure) -> PeerFrame {
    guard hello.versions.contains(version) else {
      throw Failure(.version, "the relay chose protocol version \(version), which was not offered")
    }
    guard needsKey == (credentials.credential != nil) else {
      throw Failure(
        .badKey,
        needsKey
          ? "\(hello.service) needs a key, and none was given"
          : "a key or a pass was given, but the relay serves \(hello.service) as open and cannot prove it"
      )
    }
    let transcript = Transcript(hello: hello, version: version, relayNonce: nonce, binding: binding)
    self.transcript = transcript
    return .proof(
      signature: credentials.signer.sign(transcript.message(for: .identity)),
      keyProof: proof(for: .peerKey, transcript))
  }

  private func check(_ keyProof: [UInt8]) throws(Failure) {
    guard let transcript else { throw .violation("welcome came before the challenge") }
    guard proof(for: .relayKey, transcript).matchesSecret(keyProof) else {
      throw Failure(.badKey, "the relay does not hold the key of \(hello.service)")
    }
  }

  private func proof(for purpose: Transcript.Purpose, _ transcript: Transcript) -> [UInt8] {
    credentials.credential.map {
      transcript.proof(of: $0.secret, for: purpose, using: credentials.cryptography)
    }
      ?? []
  }
}

extension Transport {
  fileprivate func write(_ frame: PeerFrame) {
    var outbox = Outbox()
    frame.encode(to: &outbox)
    write(&outbox)
  }
}
