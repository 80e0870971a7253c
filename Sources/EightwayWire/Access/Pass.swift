/// The name of a role. It is plain, since others are shown it as a fact.
package struct RoleName: Hashable, Sendable, CustomStringConvertible {
  package let description: String

  package init(_ text: String) throws(Failure) {
    guard (1...32).contains(text.utf8.count),
      text.allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber || $0 == "-" || $0 == "_") })
    else {
      throw Failure(
        .invalid,
        "\(text.quoted) cannot name a role: use 1 to 32 ASCII letters, digits, hyphens and underscores"
      )
    }
    description = text
  }
}

/// What a ban calls a pass. It is no secret.
package struct PassID: Hashable, Sendable, CustomStringConvertible {
  package let number: UInt64

  package init(_ number: UInt64) { self.number = number }

  package init?(bytes: [UInt8]) {
    guard bytes.count == 8 else { return nil }
    number = bytes.reduce(0) { $0 << 8 | UInt64($1) }
  }

  package var bytes: [UInt8] { withUnsafeBytes(of: number.bigEndian, Array.init) }
  package var description: String { bytes.hex }
}

/// What a pass says of its holder.
///
/// `id:u64 service:text role:text [session:text] name:text expires:uint`
package struct PassClaims: Hashable, Sendable {
  package static let mostBytes = 1024
  package static let mostSessions = 32

  package let id: PassID
  package let service: ServiceType
  package let role: RoleName
  package let sessions: [Wildcard]
  package let name: DisplayName?
  /// In seconds since 1970.
  package let expiry: Int?
  /// As the secret covers them.
  package let bytes: [UInt8]

  package init(
    id: PassID, service: ServiceType, role: RoleName, sessions: [Wildcard], name: DisplayName?,
    expiry: Int?
  ) throws(Failure) {
    var bytes = id.bytes
    bytes.append(text: service.description)
    bytes.append(text: role.description)
    bytes.append(integer: sessions.count)
    for session in sessions { bytes.append(text: session.description) }
    bytes.append(text: name?.text ?? "")
    bytes.append(integer: expiry ?? 0)
    guard sessions.count <= Self.mostSessions, bytes.count <= Self.mostBytes else {
      throw Failure(
        .tooLarge,
        "a pass holds at most \(Self.mostSessions) sessions, in about 900 bytes; use * for several")
    }
    try self.init(bytes: bytes)
  }

  package init(bytes: [UInt8]) throws(Failure) {
    (id, service, role, sessions, name, expiry) = try ByteReader.read(bytes) { r throws(Failure) in
      let (id, service, role) = try (PassID(r.fixed64()), ServiceType(r.text()), RoleName(r.text()))
      let sessions = try r.list(upTo: Self.mostSessions) { r throws(Failure) in try r.wildcard() }
      let (name, expiry) = try (r.text(), r.integer())
      // A claim of a later version could only narrow the pass, so it cannot be passed over.
      guard r.remaining == 0, !sessions.isEmpty else {
        throw .violation("the claims are malformed")
      }
      return (
        id, service, role, sessions, name.isEmpty ? nil : try DisplayName(name),
        expiry > 0 ? expiry : nil
      )
    }
    self.bytes = bytes
  }

  package func allows(_ session: Label) -> Bool {
    !session.isReserved && sessions.contains { $0.matches(session) }
  }
}

/// What a peer proves: a service key, or the secret of a pass, which is made from one and the claims.
package struct Credential: Hashable, Sendable {
  static let passPrefix = "ewp1-"

  package let secret: SharedKey
  /// Nil for a service key.
  package let claims: PassClaims?

  package init(_ key: SharedKey) { (secret, claims) = (key, nil) }

  package init(_ claims: PassClaims, under key: SharedKey, using cryptography: any Cryptography) {
    var message: [UInt8] = []
    message.append(text: "eightway pass")
    message.append(data: claims.bytes)
    (secret, self.claims) = (
      SharedKey(bytes: cryptography.hmacSHA256(message, key: key.bytes)), claims
    )
  }

  package init(parsing text: String) throws(Failure) {
    let words = text.split(whereSeparator: \.isWhitespace)
    guard words.first?.hasPrefix(Self.passPrefix) == true else {
      (secret, claims) = (try SharedKey(parsing: text), nil)
      return
    }
    guard words.count == 1, let bytes = [UInt8](hex: words[0].dropFirst(Self.passPrefix.count)),
      bytes.count <= PassClaims.mostBytes + SharedKey.length,
      let claims = try? PassClaims(bytes: bytes.dropLast(SharedKey.length))
    else {
      throw Failure(
        .invalid,
        "this is not one whole pass (\(Self.passPrefix) and hexadecimal digits, on one line)")
    }
    (secret, self.claims) = (SharedKey(bytes: bytes.suffix(SharedKey.length)), claims)
  }

  /// Only with that can a peer host a relay, or tag an advert.
  package var serviceKey: SharedKey? { claims == nil ? secret : nil }

  /// The secret itself, as a file or a link holds it.
  package var revealed: String {
    claims.map { Self.passPrefix + ($0.bytes + secret.bytes).hex } ?? secret.revealed
  }
}

/// What a relay vouches for in a member's record.
extension RecordFields {
  package var role: RoleName? {
    get { self[1].flatMap { try? RoleName(String(decoding: $0, as: UTF8.self)) } }
    set { self[1] = newValue.map { Array($0.description.utf8) } }
  }

  /// Only of a pass that has a name on it, which is then the member's.
  package var pass: PassID? {
    get { self[2].flatMap(PassID.init(bytes:)) }
    set { self[2] = newValue?.bytes }
  }
}
