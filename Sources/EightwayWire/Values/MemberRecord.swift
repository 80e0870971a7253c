/// What a roster says about one peer.
///
/// `life name:text service:text session:text mesh:text seated:bool away:bool info certificate:bytes`
///
/// Its *extension*, `features:uint fields`, goes at the end of whichever frame holds the record,
/// where a reader of 0.1 skips it.
package struct MemberRecord: Hashable, Sendable {
  package var life: Life
  package var name: DisplayName
  package var session: SessionID
  package var mesh: Label
  /// False while others have a better claim to every seat of that mesh.
  package var isSeated = true
  package var isAway: Bool
  package var info: VersionedInfo
  package var certificate: [UInt8] = []
  /// Those of its client, as far as the relays on the way have passed them on.
  package var features = Features.unstated
  package var fields = RecordFields()

  package init(
    life: Life, name: DisplayName, session: SessionID, mesh: Label, isAway: Bool,
    info: VersionedInfo
  ) {
    self.life = life
    self.name = name
    self.session = session
    self.mesh = mesh
    self.isAway = isAway
    self.info = info
  }

  package var seat: Label? { isSeated ? mesh : nil }

  init(from reader: inout ByteReader) throws(Failure) {
    life = try Life(from: &reader)
    name = try DisplayName(reader.text())
    session = SessionID(
      service: try ServiceType(reader.text()), name: try Label(session: reader.text()))
    mesh = try Label(reader.text())
    isSeated = try reader.flag()
    isAway = try reader.flag()
    info = try VersionedInfo(from: &reader)
    certificate = try reader.data(upTo: Limits.certificateBytes)
  }

  func encode(to bytes: inout [UInt8]) {
    life.encode(to: &bytes)
    bytes.append(text: name.text)
    bytes.append(text: session.service.description)
    bytes.append(text: session.name.description)
    bytes.append(text: mesh.description)
    bytes.append(flag: isSeated)
    bytes.append(flag: isAway)
    info.encode(to: &bytes)
    bytes.append(data: certificate)
  }

  /// With its extension, as it ends a `member` frame.
  package var encoded: [UInt8] {
    var bytes: [UInt8] = []
    encode(to: &bytes)
    encodeExtension(to: &bytes)
    return bytes
  }

  func extended(from reader: inout ByteReader) throws(Failure) -> MemberRecord {
    var record = self
    record.features = try reader.features() ?? .unstated
    record.fields = try RecordFields(from: &reader, isFromPeer: false)
    return record
  }

  /// With nothing to say it is left out, so that peers of 0.1 see each other exactly as they did.
  func encodeExtension(to bytes: inout [UInt8]) {
    guard features != .unstated || !fields.isEmpty else { return }
    bytes.append(integer: features.rawValue)
    fields.encode(to: &bytes)
  }
}
