#if canImport(Network)
  import CryptoKit
  import EightwayPlatform
  import EightwayWire
  import Foundation
  import Security

  /// The platform on Network.framework and CryptoKit. It has not been built or run on Apple's systems.
  ///
  /// It cannot run a relay: a listener needs a `SecIdentity`, and those come only from the keychain.
  package struct ApplePlatform: Platform {
    private static let sharedLoop = QueueLoop()

    package init() {}

    package var loop: any EventLoop { Self.sharedLoop }
    package var cryptography: any Cryptography { CryptoKitCryptography() }

    package func makePrivateKey() -> any PrivateKey { CryptoKitKey(key: P256.Signing.PrivateKey()) }

    package func privateKey(pem: String) throws(Failure) -> any PrivateKey {
      guard let key = try? P256.Signing.PrivateKey(pemRepresentation: pem) else {
        throw Failure(.invalid, "this is not an unencrypted P-256 private key in PEM form")
      }
      return CryptoKitKey(key: key)
    }

    package func certificate(for key: any PrivateKey) throws(Failure) -> any Certificate {
      throw .cannotHost
    }
    package func certificate(chainPEM: String, keyPEM: String) throws(Failure) -> any Certificate {
      throw .cannotHost
    }
    package func makeSHA256() -> any RunningHash { CryptoKitHash() }

    package func certifiedKey(pkcs12: [UInt8], password: String) throws(Failure) -> any CertifiedKey
    {
      try KeychainKey(pkcs12: pkcs12, password: password)
    }

    package func verify(_ signature: [UInt8], of message: [UInt8], certificate: [UInt8]) -> Bool {
      guard let key = SecCertificate.from(der: certificate).flatMap(SecCertificateCopyKey) else {
        return false
      }
      return SecKeyVerifySignature(
        key, key.algorithm(for: .verify), Data(message) as CFData, Data(signature) as CFData, nil)
    }

    package func isChain(_ chain: [[UInt8]], issuedBy authorities: [[UInt8]]) -> Bool {
      var made: SecTrust?
      SecTrustCreateWithCertificates(
        chain.compactMap(SecCertificate.from) as CFArray, SecPolicyCreateBasicX509(), &made)
      guard let trust = made, !chain.isEmpty else { return false }
      SecTrustSetAnchorCertificates(trust, authorities.compactMap(SecCertificate.from) as CFArray)
      return SecTrustEvaluateWithError(trust, nil)
    }
  }

  extension Failure {
    static let cannotHost = Failure(.invalid, "a relay cannot run on Apple's systems")
  }
#endif
