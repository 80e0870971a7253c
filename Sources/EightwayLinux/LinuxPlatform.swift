import CEightwaySSL
import EightwayPlatform
import EightwayWire

/// The platform on libuv, OpenSSL and Avahi. No pointer of theirs leaves this module.
package struct LinuxPlatform: Platform {
  private static let sharedLoop = UVLoop()

  let uv: UVLoop

  package init() { self.init(loop: Self.sharedLoop) }

  /// With a loop and a thread of its own, for a relay that shares a process with its load.
  package static func separate() -> LinuxPlatform { LinuxPlatform(loop: UVLoop()) }

  private init(loop: UVLoop) {
    uv = loop
    // The loop's thread may still be using OpenSSL while the process exits.
    OPENSSL_init_ssl(UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
  }

  package var loop: any EventLoop { uv }
  package var cryptography: any Cryptography { OpenSSLCryptography() }

  package func makePrivateKey() -> any PrivateKey { P256Key() }

  package func privateKey(pem: String) throws(Failure) -> any PrivateKey { try P256Key(pem: pem) }

  package func certificate(for key: any PrivateKey) throws(Failure) -> any Certificate {
    try ServerCertificate(selfSignedBy: P256Key(pem: key.pem))
  }

  package func certificate(chainPEM: String, keyPEM: String) throws(Failure) -> any Certificate {
    try ServerCertificate(chainPEM: chainPEM, keyPEM: keyPEM)
  }

  package func makeSHA256() -> any RunningHash { OpenSSLHash() }

  package func certifiedKey(pkcs12: [UInt8], password: String) throws(Failure) -> any CertifiedKey {
    try PKCS12Key(pkcs12, password: password)
  }

  package func verify(_ signature: [UInt8], of message: [UInt8], certificate: [UInt8]) -> Bool {
    withCertificates([certificate]) {
      X509_get0_pubkey($0[0]).map { isSignature(signature, of: message, by: $0) } == true
    }
  }

  package func isChain(_ chain: [[UInt8]], issuedBy authorities: [[UInt8]]) -> Bool {
    let store = allocated(X509_STORE_new())
    defer { X509_STORE_free(store) }
    return withCertificates(authorities) { $0.allSatisfy { X509_STORE_add_cert(store, $0) == 1 } }
      && withCertificates(chain) { eightway_chain_verify(store, $0, Int32($0.count)) == 1 }
  }
}
