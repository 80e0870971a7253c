/// The primitives that the protocol needs. They are pure functions, so logic may call them.
package protocol Cryptography: Sendable {
  func sha256(_ message: [UInt8]) -> [UInt8]
  func hmacSHA256(_ message: [UInt8], key: [UInt8]) -> [UInt8]
  /// Checks a signature made as `Signer` describes. False for a malformed key, too.
  func verify(_ signature: [UInt8], of message: [UInt8], publicKey: [UInt8]) -> Bool
}

package protocol RunningHash: AnyObject {
  func add(_ bytes: UnsafeRawBufferPointer)
  func finish() -> [UInt8]
}

/// A P-256 private key.
package protocol Signer: Sendable {
  /// The uncompressed point: 65 bytes.
  var publicKey: [UInt8] { get }
  /// ECDSA with SHA-256, as `r` and `s` of 32 bytes each.
  func sign(_ message: [UInt8]) -> [UInt8]
}

extension Cryptography {
  package func id(ofPublicKey key: [UInt8]) -> NodeID { NodeID(digest: sha256(key)) }
}

extension [UInt8] {
  /// Compares in a time that does not tell where the first difference is.
  package func matchesSecret(_ other: [UInt8]) -> Bool {
    count == other.count && zip(self, other).reduce(0) { $0 | ($1.0 ^ $1.1) } == 0
  }
}
