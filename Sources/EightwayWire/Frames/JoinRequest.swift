/// Asks for a seat, or for the same one back.
///
/// `slot:uint life:u64 session:text mesh:text lastMesh:text paused:bool count:uint known:life*
/// certificate:bytes fields`
package struct JoinRequest: Hashable, Sendable {
  package var slot: Int
  package var life: UInt64
  package var session: Label
  /// The only mesh that the peer will take, if it cares.
  package var mesh: Label?
  /// Where this life sat before, if it has been seated.
  package var lastMesh: Label?
  package var isPaused = false
  /// The peer's roster so far, so that it can be told who left meanwhile.
  package var known: [Life] = []
  /// A `CertificateProof`, or nothing. Relays only pass it on.
  package var certificate: [UInt8] = []
  /// For the peer's record.
  package var fields = RecordFields()

  package init(slot: Int, life: UInt64, session: Label, mesh: Label?) {
    self.slot = slot
    self.life = life
    self.session = session
    self.mesh = mesh
  }

  init(from reader: inout ByteReader) throws(Failure) {
    slot = try reader.integer()
    life = try reader.fixed64()
    session = try Label(session: reader.text())
    mesh = try reader.optionalLabel()
    lastMesh = try reader.optionalLabel()
    isPaused = try reader.flag()
    known = try reader.list(upTo: Limits.rosterEntries, Life.init(from:))
    certificate = try reader.data(upTo: Limits.certificateBytes)
    fields = try RecordFields(from: &reader, isFromPeer: true)
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: slot)
    bytes.append(fixed64: life)
    bytes.append(text: session.description)
    bytes.append(text: mesh?.description ?? "")
    bytes.append(text: lastMesh?.description ?? "")
    bytes.append(flag: isPaused)
    bytes.append(integer: known.count)
    for life in known { life.encode(to: &bytes) }
    bytes.append(data: certificate)
    if !fields.isEmpty { fields.encode(to: &bytes) }
  }
}
