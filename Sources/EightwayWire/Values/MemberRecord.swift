/// What a roster says about one peer.
///
/// `life name:text service:text session:text mesh:text seated:bool away:bool info certificate:bytes`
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
}
