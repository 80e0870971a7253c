/// What a moderator asks of its box.
///
/// `action:uint target:text mesh:text`
package struct ModerationRequest: Hashable, Sendable {
  package enum Action: Int, CaseIterable, Sendable {
    case list, kick, ban, unban, mute, unmute, move, forget
  }

  /// Nil for one of a later version.
  package let action: Action?
  package let target: String
  package let mesh: String

  package init(_ action: Action, _ target: String = "", mesh: String = "") {
    (self.action, self.target, self.mesh) = (action, target, mesh)
  }

  init(from r: inout ByteReader) throws(Failure) {
    (action, target, mesh) = try (Action(rawValue: r.integer()), r.text(), r.text())
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: action?.rawValue ?? Limits.integer)
    bytes.append(text: target)
    bytes.append(text: mesh)
  }
}

/// Whom a ban or a mute is on. A peer's ID is free to change, and a pass is not.
package enum Subject: Hashable, Sendable, CustomStringConvertible {
  case pass(PassID)
  case peer(NodeID)

  package init(parsing text: String) throws(Failure) {
    if let pass = [UInt8](hex: text).flatMap(PassID.init(bytes:)) {
      self = .pass(pass)
    } else if let peer = try? NodeID(parsing: text) {
      self = .peer(peer)
    } else {
      throw Failure(
        .invalid,
        "\(SharedKey.redacting(text).quoted) is neither a peer ID nor a pass ID (32 or 16 hexadecimal digits)"
      )
    }
  }

  package var description: String {
    switch self {
    case .pass(let id): id.description
    case .peer(let id): id.description
    }
  }
}

/// A ban or a mute, or the lifting of one. Of those with one `key`, every box keeps the latest.
///
/// As a moderator is shown it: `action:uint target:text name:text session:text by:text time:uint`.
/// Between boxes and on disk, `lifted:bool version:uint peer:text` follow.
package struct Sanction: Hashable, Sendable {
  package enum Kind: Int, Sendable {
    case ban = 2
    case mute = 4
  }

  package struct Key: Hashable, Sendable {
    package let kind: Kind
    package let subject: Subject
    /// One of those on the moderator's pass.
    package let sessions: Wildcard

    package init(_ kind: Kind, of subject: Subject, in sessions: Wildcard) {
      (self.kind, self.subject, self.sessions) = (kind, subject, sessions)
    }
  }

  package let key: Key
  /// What the subject was called, and the ID that it had, if that was known.
  package var name: DisplayName?
  package var peer: NodeID?
  package var moderator: DisplayName
  /// In milliseconds since 1970, or 0.
  package var time = 0
  package var isLifted = false
  package var version = 0

  package init(_ key: Key, by moderator: DisplayName) {
    (self.key, self.moderator) = (key, moderator)
  }

  /// Where two moderators acted apart at the same moment, the sanction stands.
  package func supersedes(_ other: Sanction) -> Bool {
    guard version == other.version else { return version > other.version }
    guard isLifted == other.isLifted else { return other.isLifted }
    return Self.encode([other], isWhole: true).lexicographicallyPrecedes(
      Self.encode([self], isWhole: true))
  }

  package static func encode(_ list: [Sanction], isWhole: Bool) -> [UInt8] {
    var bytes: [UInt8] = []
    bytes.append(integer: list.count)
    for item in list {
      bytes.append(integer: item.key.kind.rawValue)
      for text in [
        item.key.subject.description, item.name?.text ?? "", item.key.sessions.description,
        item.moderator.text,
      ] {
        bytes.append(text: text)
      }
      bytes.append(integer: item.time)
      guard isWhole else { continue }
      bytes.append(flag: item.isLifted)
      bytes.append(integer: item.version)
      bytes.append(text: item.peer?.description ?? "")
    }
    return bytes
  }

  package static func decode(_ bytes: [UInt8], isWhole: Bool) throws(Failure) -> [Sanction] {
    try ByteReader.read(bytes) { r throws(Failure) in try list(from: &r, isWhole: isWhole) }
  }

  /// It passes over kinds of a later version.
  static func list(from reader: inout ByteReader, isWhole: Bool) throws(Failure) -> [Sanction] {
    try reader.list(upTo: 2 * Limits.sanctions) { r throws(Failure) -> Sanction? in
      let (kind, subject) = try (Kind(rawValue: r.integer()), Subject(parsing: r.text()))
      let (name, sessions, moderator) = try (r.optionalName(), r.wildcard(), DisplayName(r.text()))
      var item = Sanction(Key(kind ?? .ban, of: subject, in: sessions), by: moderator)
      (item.name, item.time) = (name, try r.integer())
      if isWhole {
        (item.isLifted, item.version) = try (r.flag(), r.integer())
        let peer = try r.text()
        item.peer = try? NodeID(parsing: peer)
      }
      return kind == nil ? nil : item
    }.compactMap { $0 }
  }
}
