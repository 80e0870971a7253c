import EightwayPlatform
import EightwayWire

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// A certificate chain with its private key, for a peer to present in ``JoinOptions/certificate``.
public struct PeerCertificate: Sendable {
  private let key: any CertifiedKey

  /// Reads the contents of a PKCS #12 file with an RSA or elliptic-curve key.
  ///
  /// - Throws: ``EightwayError`` if it cannot be opened, or if the chain is over 8 KiB.
  public init(pkcs12: Data, password: String = "") throws {
    try self.init(
      reportingErrors { () throws(Failure) in
        try platform.certifiedKey(pkcs12: Array(pkcs12), password: password)
      })
  }

  package init(_ key: any CertifiedKey) throws {
    self.key = key
    let size = proof(for: Life(peer: NodeID(high: 0, low: 0), number: 0)).count
    guard size <= Limits.certificateBytes - 16, key.chain.count <= 16 else {
      throw EightwayError(
        .tooLarge("the certificate chain", bytes: size, limit: Limits.certificateBytes - 16))
    }
  }

  func proof(for life: Life) -> [UInt8] {
    CertificateProof(chain: key.chain, signature: key.sign(CertificateProof.message(for: life)))
      .bytes
  }
}
