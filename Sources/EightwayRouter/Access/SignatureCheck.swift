import EightwayWire

/// A peer's proof of its ID. Checking it takes as long as thousands of deliveries, so the router
/// leaves that to another thread.
package struct SignatureCheck: Sendable {
  let signature: [UInt8]
  let message: [UInt8]
  let publicKey: [UInt8]

  package func run(using cryptography: any Cryptography) -> Bool {
    cryptography.verify(signature, of: message, publicKey: publicKey)
  }
}
