/// What the proofs of one handshake cover. With the binding in it, a proof made for one listener
/// is worthless at any other, so nobody can sit in the middle.
package struct Transcript: Sendable {
  package enum Purpose: String {
    case identity = "eightway identity"
    case peerKey = "eightway peer key"
    case relayKey = "eightway relay key"
  }

  package let hello: Hello
  private let version: Int
  private let relayNonce: [UInt8]
  private let binding: [UInt8]

  /// `binding` is the SHA-256 of the certificate that the listener presented.
  package init(hello: Hello, version: Int, relayNonce: [UInt8], binding: [UInt8]) {
    self.hello = hello
    self.version = version
    self.relayNonce = relayNonce
    self.binding = binding
  }

  /// `purpose:text`, the fields of `hello`, `version:uint relayNonce:bytes binding:bytes`
  package func message(for purpose: Purpose) -> [UInt8] {
    var bytes: [UInt8] = []
    bytes.append(text: purpose.rawValue)
    hello.encode(to: &bytes)
    bytes.append(integer: version)
    bytes.append(data: relayNonce)
    bytes.append(data: binding)
    return bytes
  }

  package func proof(
    of key: SharedKey, for purpose: Purpose, using cryptography: any Cryptography
  ) -> [UInt8] {
    cryptography.hmacSHA256(message(for: purpose), key: key.bytes)
  }
}
