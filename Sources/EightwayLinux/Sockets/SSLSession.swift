import CEightwaySSL
import EightwayPlatform
import EightwayWire

/// An OpenSSL session that does no I/O: it reads what it is fed, and gives its output to `put`.
class SSLSession {
  let ssl: OpaquePointer
  private(set) var input = UnsafeRawBufferPointer(start: nil, count: 0)

  /// Whether another thread has it. Until then it must not be used.
  private(set) var isOffLoop = false
  /// What it writes meanwhile.
  private var heldOutput: [[UInt8]]?
  private var hasAnswered = false
  private let isAbandoned = Locked(false)

  nonisolated(unsafe) private static let method: OpaquePointer? = {
    let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "eightway")
    BIO_meth_set_read(method) { bio, target, count in
      let taken = unwrap(BIO_get_data(bio), as: SSLSession.self)
        .take(into: UnsafeMutableRawBufferPointer(start: target, count: Int(count)))
      eightway_bio_set_wants_read(bio, taken == 0 ? 1 : 0)
      return taken == 0 ? -1 : Int32(taken)
    }
    BIO_meth_set_write(method) { bio, source, count in
      let session = unwrap(BIO_get_data(bio), as: SSLSession.self)
      let bytes = UnsafeRawBufferPointer(start: source, count: Int(count))
      if session.heldOutput?.append([UInt8](bytes)) == nil { session.put(bytes) }
      return count
    }
    BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
    return method
  }()

  init(_ context: TLSContext) {
    ssl = allocated(SSL_new(context.raw))
    let bio = allocated(BIO_new(Self.method))
    BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
    BIO_set_init(bio, 1)
    SSL_set_bio(ssl, bio, bio)
    if context.isServer { SSL_set_accept_state(ssl) } else { SSL_set_connect_state(ssl) }
  }

  deinit { SSL_free(ssl) }

  final var remoteCertificate: CertificateSummary? {
    SSL_get0_peer_certificate(ssl).map(CertificateSummary.init)
  }

  /// `ciphertext` must be used up, or replaced, before its memory is reused.
  final func feed(_ ciphertext: UnsafeRawBufferPointer) { input = ciphertext }

  func put(_ ciphertext: UnsafeRawBufferPointer) {}
  /// Sends on what `put` has gathered.
  func emit() {}

  /// Goes on with the handshake, and returns whether it is over.
  final func handshake() throws(Failure) -> Bool {
    defer { if heldOutput == nil { emit() } }
    let result = SSL_do_handshake(ssl)
    if result != 1 { try check(result) }
    return result == 1
  }

  /// The same on another thread, since a listener's key exchange and signature take as long as
  /// thousands of deliveries. `finish` is called on the loop, with what is left of `bytes` fed.
  final func handshake(
    with bytes: [UInt8], off loop: UVLoop, then finish: @escaping (Result<Bool, Failure>) -> Void
  ) {
    (isOffLoop, heldOutput) = (true, [])
    nonisolated(unsafe) let session = self
    let work = { @Sendable [isAbandoned] () -> (Result<Bool, Failure>, unused: Int) in
      guard !isAbandoned.withLock({ $0 }) else { return (.success(false), 0) }
      return bytes.withUnsafeBytes { bytes in
        session.feed(bytes)
        return (Result { () throws(Failure) in try session.handshake() }, session.input.count)
      }
    }
    loop.offload(isNewcomer: !hasAnswered, work) { [self] result, unused in
      let output = heldOutput.take() ?? []
      (isOffLoop, hasAnswered) = (false, hasAnswered || !output.isEmpty)
      guard !isAbandoned.withLock({ $0 }) else { return }
      for piece in output { piece.withUnsafeBytes(put) }
      emit()
      bytes.suffix(unused).withUnsafeBytes { rest in
        feed(rest)
        finish(result)
      }
    }
  }

  /// A handshake that waits for a thread is then skipped.
  final func abandon() { isAbandoned.withLock { $0 = true } }

  /// For a call that did not succeed: returns if it only wants more input.
  final func check(_ result: Int32) throws(Failure) {
    switch SSL_get_error(ssl, result) {
    case SSL_ERROR_WANT_READ: return
    case SSL_ERROR_ZERO_RETURN: throw Failure(.unreachable, "the connection was closed")
    default: throw Failure(.unreachable, "TLS failed: \(takeOpenSSLError())")
    }
  }

  private func take(into target: UnsafeMutableRawBufferPointer) -> Int {
    let count = min(target.count, input.count)
    target.copy(input.prefix(count), to: 0)
    input = UnsafeRawBufferPointer(rebasing: input[count...])
    return count
  }
}

extension UnsafeMutableRawBufferPointer {
  func copy(_ bytes: Slice<UnsafeRawBufferPointer>, to offset: Int) {
    Self(rebasing: self[offset...]).copyMemory(from: UnsafeRawBufferPointer(rebasing: bytes))
  }
}
