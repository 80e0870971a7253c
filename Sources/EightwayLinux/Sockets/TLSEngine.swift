import CEightwaySSL
import EightwayPlatform
import EightwayWire
import Glibc

/// One TLS session. Its BIO reads from and writes to the loop's shared buffers.
final class TLSEngine {
  private let ssl: OpaquePointer
  private let stream: TCPStream
  private let buffers: SharedBuffers
  private var input = UnsafeRawBufferPointer(start: nil, count: 0)
  private var outputCount = 0
  private var lastUse: UInt64 = 0
  private var heat = 0
  private var keepsBuffers = false
  private var readFailure: Failure?

  nonisolated(unsafe) private static let method: OpaquePointer? = {
    let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "eightway")
    BIO_meth_set_read(method) { bio, target, count in
      let taken = unwrap(BIO_get_data(bio), as: TLSEngine.self)
        .take(into: UnsafeMutableRawBufferPointer(start: target, count: Int(count)))
      eightway_bio_set_wants_read(bio, taken == 0 ? 1 : 0)
      return taken == 0 ? -1 : Int32(taken)
    }
    BIO_meth_set_write(method) { bio, source, count in
      unwrap(BIO_get_data(bio), as: TLSEngine.self)
        .put(UnsafeRawBufferPointer(start: source, count: Int(count)))
      return count
    }
    BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
    return method
  }()

  init(_ context: TLSContext, over stream: TCPStream, buffers: SharedBuffers) {
    self.stream = stream
    self.buffers = buffers
    ssl = allocated(SSL_new(context.raw))
    let bio = allocated(BIO_new(Self.method))
    BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
    BIO_set_init(bio, 1)
    SSL_set_bio(ssl, bio, bio)
    if context.isServer { SSL_set_accept_state(ssl) } else { SSL_set_connect_state(ssl) }
  }

  deinit { SSL_free(ssl) }

  var remoteCertificate: CertificateSummary? {
    SSL_get0_peer_certificate(ssl).map(CertificateSummary.init)
  }

  /// `ciphertext` must be used up, by `handshake` and `read`, before its memory is reused.
  func feed(_ ciphertext: UnsafeRawBufferPointer) { input = ciphertext }

  /// A busy session keeps OpenSSL's record buffers, which would otherwise be allocated for each
  /// read and write. Once it is quiet, its next heartbeats give them back.
  func noteUse(atMillisecond now: UInt64) {
    let elapsed = now - exchange(&lastUse, with: now)
    heat = elapsed > 1000 ? 0 : min(16, heat + 1)
    guard keepsBuffers != (heat == 16) else { return }
    keepsBuffers.toggle()
    eightway_keep_buffers(ssl, keepsBuffers ? 1 : 0)
  }

  /// Returns whether the handshake is over.
  func handshake() throws(Failure) -> Bool {
    defer { emit() }
    let result = SSL_do_handshake(ssl)
    if result != 1 { try check(result) }
    return result == 1
  }

  /// Decrypts what it can, and returns nil once the input is used up. A failure is thrown only
  /// after all that came before it has been returned.
  func read() throws(Failure) -> UnsafeRawBufferPointer? {
    if let failure = readFailure { throw failure }
    defer { emit() }
    let plain = buffers.plainIn
    var count = 0
    while !input.isEmpty, plain.count - count >= SharedBuffers.recordSize {
      let result = SSL_read(ssl, plain.baseAddress?.advanced(by: count), Int32(plain.count - count))
      if result > 0 {
        count += Int(result)
        continue
      }
      do { try check(result) } catch { readFailure = error }
      break
    }
    if count == 0, let failure = readFailure { throw failure }
    return count > 0 ? UnsafeRawBufferPointer(rebasing: plain[..<count]) : nil
  }

  /// Small pieces share a record; whole records of a large one are encrypted where they lie.
  func write(_ outbox: inout Outbox, atMost limit: Int) {
    defer { emit() }
    guard !outbox.isContiguous else {
      return outbox.drain(atMost: limit) { encrypt($0.baseAddress, $0.count) }
    }
    let record = buffers.record
    var filled = 0
    outbox.drain(atMost: limit) { piece in
      var rest = piece
      while !rest.isEmpty {
        var count = min(rest.count, record.count - filled)
        if count == record.count {
          count = rest.count - rest.count % record.count
          encrypt(rest.baseAddress, count)
        } else {
          record.copy(rest.prefix(count), to: filled)
          filled += count
        }
        if filled == record.count {
          encrypt(record.baseAddress, filled)
          filled = 0
        }
        rest = UnsafeRawBufferPointer(rebasing: rest[count...])
      }
    }
    if filled > 0 { encrypt(record.baseAddress, filled) }
  }

  func shutDown() {
    if SSL_shutdown(ssl) < 0 { ERR_clear_error() }
    emit()
  }

  /// The BIO takes everything, so this fails only on a session whose reading has failed already.
  private func encrypt(_ bytes: UnsafeRawPointer?, _ count: Int) {
    if count > 0, SSL_write(ssl, bytes, Int32(count)) <= 0 { ERR_clear_error() }
  }

  private func check(_ result: Int32) throws(Failure) {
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

  private func put(_ ciphertext: UnsafeRawBufferPointer) {
    let output = buffers.cipherOut
    if outputCount + ciphertext.count > output.count { emit() }
    guard ciphertext.count <= output.count else { return stream.write(ciphertext) }
    output.copy(ciphertext[...], to: outputCount)
    outputCount += ciphertext.count
  }

  private func emit() {
    guard outputCount > 0 else { return }
    stream.write(UnsafeRawBufferPointer(rebasing: buffers.cipherOut[..<outputCount]))
    outputCount = 0
  }
}

extension UnsafeMutableRawBufferPointer {
  fileprivate func copy(_ bytes: Slice<UnsafeRawBufferPointer>, to offset: Int) {
    Self(rebasing: self[offset...]).copyMemory(from: UnsafeRawBufferPointer(rebasing: bytes))
  }
}
