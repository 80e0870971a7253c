import EightwayWire

/// What a system must supply for a relay or a client to run on it.
package protocol Platform: Sendable {
  /// The process's one event loop, which runs on a thread of its own.
  var loop: any EventLoop { get }
  var cryptography: any Cryptography { get }

  func makePrivateKey() -> any PrivateKey
  func privateKey(pem: String) throws(Failure) -> any PrivateKey

  /// A self-signed certificate. It never expires, since no clock may decide anything.
  func certificate(for key: any PrivateKey) throws(Failure) -> any Certificate
  /// An operator's certificate chain, with its key.
  func certificate(chainPEM: String, keyPEM: String) throws(Failure) -> any Certificate
}

package protocol PrivateKey: Signer {
  /// PKCS #8.
  var pem: String { get }
}

/// What a listener presents. Only the platform that made it can use it.
package protocol Certificate: Sendable {
  var summary: CertificateSummary { get }
}

package struct CertificateSummary: Sendable {
  /// From the certificate's public key.
  package let relayID: NodeID
  /// The SHA-256 of the certificate, which the handshake's proofs cover.
  package let binding: [UInt8]

  package init(relayID: NodeID, binding: [UInt8]) {
    self.relayID = relayID
    self.binding = binding
  }
}
