/// A peer's certificate chain, with a signature that ties it to one life.
///
/// `count:uint der:bytes* signature:bytes`
package struct CertificateProof: Sendable {
  /// The peer's own first.
  package let chain: [[UInt8]]
  package let signature: [UInt8]

  package init(chain: [[UInt8]], signature: [UInt8]) {
    (self.chain, self.signature) = (chain, signature)
  }

  package init?(_ bytes: [UInt8]) {
    let decoded = try? bytes.withUnsafeBytes { bytes in
      var reader = ByteReader(bytes)
      return try CertificateProof(
        chain: reader.list(upTo: 16) { r throws(Failure) in
          try r.data(upTo: Limits.certificateBytes)
        },
        signature: reader.data(upTo: 1024))
    }
    guard let decoded, !decoded.chain.isEmpty else { return nil }
    self = decoded
  }

  /// What is signed.
  package static func message(for life: Life) -> [UInt8] {
    var message: [UInt8] = []
    message.append(text: "eightway certificate")
    life.encode(to: &message)
    return message
  }

  package var bytes: [UInt8] {
    var bytes: [UInt8] = []
    bytes.append(integer: chain.count)
    for field in chain + [signature] { bytes.append(data: field) }
    return bytes
  }
}
