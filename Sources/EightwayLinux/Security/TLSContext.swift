import CEightwaySSL

/// TLS settings. They are not changed once a socket uses them, so threads may share them.
final class TLSContext: @unchecked Sendable {
  /// It asks no authority about the certificate: a relay proves itself by a service's key or a
  /// pinned ID, and TLS still checks that it holds the certificate's private key.
  static let client = TLSContext(isServer: false)

  static let datagramClient = TLSContext(isServer: false, forDatagrams: true)

  /// For trying a proxy, which may be older than any relay.
  static let browser = {
    let context = TLSContext(isServer: false)
    eightway_ctx_set_min_version(context.raw, TLS1_2_VERSION)
    eightway_ctx_set_groups(context.raw, "X25519:P-256:P-384")
    return context
  }()

  let raw: OpaquePointer
  let isServer: Bool

  init(isServer: Bool, forDatagrams: Bool = false) {
    self.isServer = isServer
    raw = allocated(SSL_CTX_new(forDatagrams ? DTLS_method() : TLS_method()))
    Self.configure(raw, forDatagrams: forDatagrams)
  }

  static func configure(_ raw: OpaquePointer, forDatagrams: Bool) {
    eightway_ctx_set_min_version(raw, forDatagrams ? DTLS1_2_VERSION : TLS1_3_VERSION)
    eightway_ctx_forget_sessions(raw)
    if forDatagrams {
      SSL_CTX_set_cipher_list(raw, "ECDHE+AES128+AESGCM:ECDHE+CHACHA20:ECDHE+AESGCM")
      DTLSSocket.useCookies(in: raw)
    }
    // A system config that prefers P-384 would make each handshake several times dearer.
    // In DTLS 1.2 the list also limits the certificate's curve.
    eightway_ctx_set_groups(raw, forDatagrams ? "X25519:P-256:P-384:P-521" : "X25519:P-256")
    SSL_CTX_set_ciphersuites(
      raw, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384")
    SSL_CTX_set_num_tickets(raw, 0)
    eightway_ctx_release_idle_buffers(raw)
  }

  deinit { SSL_CTX_free(raw) }
}
