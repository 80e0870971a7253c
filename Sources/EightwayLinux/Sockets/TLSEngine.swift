import CEightwaySSL
import EightwayPlatform
import EightwayWire
import Glibc

/// One TLS session. Its BIO reads from and writes to the loop's shared buffers.
final class TLSEngine: SSLSession {
  private let stream: any Carrier
  private let buffers: SharedBuffers

  private var outputCount = 0
  private var lastUse: UInt64 = 0
  private var heat = 0
  private var keepsBuffers = false
  private var readFailure: Failure?

  init(_ context: TLSContext, over stream: any Carrier, buffers: SharedBuffers) {
    self.stream = stream
    self.buffers = buffers
    super.init(context)
  }

  deinit { if keepsBuffers { buffers.keepers.withLock { $0 -= 1 } } }

  /// A busy session keeps OpenSSL's record buffers, which would otherwise be allocated for each
  /// read and write. Once it is quiet, its next heartbeats give them back.
  func noteUse(atMillisecond now: UInt64) {
    let elapsed = now - exchange(&lastUse, with: now)
    heat = elapsed > 1000 ? 0 : min(16, heat + 1)
    guard keepsBuffers != (heat == 16) else { return }
    let isAllowed = buffers.keepers.withLock { count in
      guard keepsBuffers || count < buffers.mostKeepers else { return false }
      count += keepsBuffers ? -1 : 1
      return true
    }
    guard isAllowed else {
      heat = 1
      return
    }
    keepsBuffers.toggle()
    eightway_keep_buffers(ssl, keepsBuffers ? 1 : 0)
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

  override func put(_ ciphertext: UnsafeRawBufferPointer) {
    let output = buffers.cipherOut
    if outputCount + ciphertext.count > output.count { emit() }
    guard ciphertext.count <= output.count else { return stream.write(ciphertext) }
    output.copy(ciphertext[...], to: outputCount)
    outputCount += ciphertext.count
  }

  override func emit() {
    guard outputCount > 0 else { return }
    stream.write(UnsafeRawBufferPointer(rebasing: buffers.cipherOut[..<outputCount]))
    outputCount = 0
  }
}
