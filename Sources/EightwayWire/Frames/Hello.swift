/// The first frame of a connection. Its layout is the same in every version.
///
/// `lowest:uint highest:uint role:uint service:text publicKey:bytes nonce:bytes claims:bytes?`
package struct Hello: Hashable, Sendable {
  /// The proofs cover the role, so those made for one are of no use in the other.
  package static let peerRole = 1
  package static let linkRole = 2
  package static let nonceBytes = 32

  package var versions = Limits.version...Limits.version
  package var role = peerRole
  package var service: ServiceType
  package var publicKey: [UInt8]
  package var nonce: [UInt8]
  /// Those of its pass. Empty ones are left out, here and in the transcript.
  package var claims: [UInt8] = []

  package init(service: ServiceType, publicKey: [UInt8], nonce: [UInt8]) {
    self.service = service
    self.publicKey = publicKey
    self.nonce = nonce
  }

  /// From a relay that dials another. It has no service, and the link key is its only credential.
  package static func link(nonce: [UInt8]) throws(Failure) -> Hello {
    var hello = Hello(service: try ServiceType("link"), publicKey: [], nonce: nonce)
    hello.role = linkRole
    return hello
  }

  init(from reader: inout ByteReader) throws(Failure) {
    let (lowest, highest) = try (reader.integer(), reader.integer())
    guard lowest <= highest else { throw .violation("hello offers no version") }
    versions = lowest...highest
    role = try reader.integer()
    service = try ServiceType(reader.text())
    publicKey = try reader.data(upTo: 255)
    nonce = try reader.nonce()
    if reader.remaining > 0 { claims = try reader.data(upTo: PassClaims.mostBytes) }
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: versions.lowerBound)
    bytes.append(integer: versions.upperBound)
    bytes.append(integer: role)
    bytes.append(text: service.description)
    bytes.append(data: publicKey)
    bytes.append(data: nonce)
    if !claims.isEmpty { bytes.append(data: claims) }
  }
}

extension ByteReader {
  mutating func nonce() throws(Failure) -> [UInt8] {
    let nonce = try data(upTo: Hello.nonceBytes)
    guard nonce.count == Hello.nonceBytes else { throw .violation("a nonce is too short") }
    return nonce
  }
}

extension RandomNumberGenerator {
  package mutating func bytes(_ count: Int) -> [UInt8] {
    (0..<count).map { _ in UInt8.random(in: 0...255, using: &self) }
  }
}
