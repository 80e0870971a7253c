/// What one life may do. Its relay enforces these checks, and its client makes them too, to fail early.
///
/// `role:text name:text [session:text] topics:reach messages:uint bytes:uint files:bool private:bool
/// moderate:bool muted:bool`
package struct Rights: Hashable, Sendable {
  package var role: RoleName?
  /// The verified one.
  package var name: DisplayName?
  /// Those of its pass, or none for any.
  package var sessions: [Wildcard] = []
  /// Those that it may send on.
  package var topics = Reach.everything
  package var rates = Rates()
  package var maySendFiles = true
  package var mayMeetPrivately = true
  package var mayModerate = false
  package private(set) var isMuted = false

  /// Those of a holder of the service key.
  package init() {}

  package mutating func mute() { (isMuted, topics, maySendFiles) = (true, .nothing, false) }

  package func checkSending(on topic: Topic) throws(Failure) {
    guard topics.allows(topic) else { throw refusal("send on the topic \(topic.text.quoted)") }
  }

  /// A stream is a way to say anything, so it also counts as sending on the empty topic.
  package func checkTransfer(isStream: Bool) throws(Failure) {
    guard maySendFiles, !isStream || topics.allows(.none) else {
      throw refusal(isStream ? "open streams" : "send files")
    }
  }

  package func checkModerating() throws(Failure) {
    guard role != nil else {
      throw Failure(.forbidden, "moderating needs a pass whose role has `moderate: true`")
    }
    guard mayModerate, !isMuted else { throw refusal("moderate") }
  }

  package func refusal(_ deed: String) -> Failure {
    Failure(
      .forbidden,
      isMuted
        ? "a moderator has muted this peer" : "the role \(role?.description ?? "") may not \(deed)")
  }

  init(from r: inout ByteReader) throws(Failure) {
    (role, name) = try (r.optionalRole(), r.optionalName())
    sessions = try r.list(upTo: PassClaims.mostSessions) { r throws(Failure) in try r.wildcard() }
    topics = try Reach(from: &r)
    rates = try Rates(messages: r.integer(), bytes: r.integer())
    (maySendFiles, mayMeetPrivately) = try (r.flag(), r.flag())
    (mayModerate, isMuted) = try (r.flag(), r.flag())
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(text: role?.description ?? "")
    bytes.append(text: name?.text ?? "")
    bytes.append(integer: sessions.count)
    for session in sessions { bytes.append(text: session.description) }
    topics.encode(to: &bytes)
    bytes.append(integer: rates.messages)
    bytes.append(integer: rates.bytes)
    for flag in [maySendFiles, mayMeetPrivately, mayModerate, isMuted] { bytes.append(flag: flag) }
  }
}

extension ByteReader {
  mutating func optionalRole() throws(Failure) -> RoleName? {
    let text = try text()
    return text.isEmpty ? nil : try RoleName(text)
  }

  mutating func optionalName() throws(Failure) -> DisplayName? {
    let text = try text()
    return text.isEmpty ? nil : try DisplayName(text)
  }
}

extension [RoleName: Rights] {
  /// The same on two boxes that have the same roles, in whatever order.
  package func digest(using cryptography: any Cryptography) -> [UInt8] {
    var bytes: [UInt8] = []
    for (name, var rights) in sorted(by: { $0.key.description < $1.key.description }) {
      if case .topics(let list) = rights.topics {
        rights.topics = .topics(TopicList(list.sorted { $0.text < $1.text }))
      }
      rights.role = name
      rights.encode(to: &bytes)
    }
    return [UInt8](cryptography.sha256(bytes).prefix(8))
  }
}
