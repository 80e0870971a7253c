import EightwayPeerCore
import EightwayWire

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// A peer's seat in one conversation. Every method may be called from any task.
///
/// Keep reading ``events``: a peer that does not is soon stuck, and senders give up on it.
public final class Session: Sendable {
  /// Whom a message is for.
  public struct Scope: Hashable, Sendable {
    let raw: EightwayPeerCore.Scope

    package var listedCount: Int { if case .peers(let ids) = raw { Set(ids).count } else { 0 } }

    /// Everyone in the session, and in whatever is bridged from it.
    public static let session = Scope(raw: .session)
    /// Those in the sender's own mesh.
    public static let mesh = Scope(raw: .mesh)
    /// Only these peers, each of whom must be in the roster.
    public static func peers(_ ids: [PeerID]) -> Scope { Scope(raw: .peers(ids.map(\.raw))) }
  }

  let client: ServiceClient
  /// Touched only under the client's lock.
  let sessionCore: SessionCore

  init(client: ServiceClient, sessionCore: SessionCore) {
    self.client = client
    self.sessionCore = sessionCore
  }

  deinit { client.leaveNow(sessionCore) }

  /// The service type, in lower case.
  public var service: String { sessionCore.path.session.service.description }

  /// The session's name within its service; `*private` for one that is entered by invitation.
  public var name: String { sessionCore.path.session.name.description }

  /// Whether this peer runs the relay, because it found none.
  public var isHosting: Bool { client.isHosting }
  package var hostingCause: Failure? { client.hostingCause }

  /// The mesh that this peer sits in now.
  public var mesh: String { client.read { sessionCore.mesh?.description ?? "" } }

  /// Everyone that this peer can hear or be heard by, now. It may be ahead of ``events``.
  public var roster: [Member] { client.read { sessionCore.roster }.map(Member.init) }

  /// What happens in the session, in order, starting with those who were there first. Each event
  /// is given out once. The sequence ends after ``leave()``, and throws if the seat is lost.
  public var events: Events { Events(session: self) }

  /// How many deliveries of unreliable messages this peer skipped while congested or offline.
  public var shedCount: Int { client.read { sessionCore.shedCount } }

  /// Queues a message, waiting first if 8 MiB are unconfirmed.
  ///
  /// A reliable message reaches each recipient once and in order, through reconnects and restarts
  /// of the relay; where it cannot, ``Event/undelivered(to:count:)`` says so.
  ///
  /// - Parameters:
  ///   - data: At most 4 MiB.
  ///   - topic: The app's own label for the kind of message, at most 255 bytes.
  ///   - scope: Whom it is for.
  ///   - reliable: If false, it never waits and is never sent again.
  /// - Throws: ``EightwayError`` or `CancellationError`; either way the message was not sent.
  public func send(
    _ data: Data, topic: String = "", to scope: Scope = .session, reliable: Bool = true
  ) async throws {
    try await data.withUnsafeBytes { try queue($0, topic, scope, reliable) }?.finished()
  }

  /// Sends text as UTF-8, and is otherwise like sending `Data`.
  public func send(
    _ text: String, topic: String = "", to scope: Scope = .session, reliable: Bool = true
  ) async throws {
    var text = text
    try await text.withUTF8 { try queue(.init($0), topic, scope, reliable) }?.finished()
  }

  /// Waits until every recipient has all the reliable messages sent so far, and the box has stored
  /// those that it keeps.
  ///
  /// - Throws: ``EightwayError`` with ``Reason/undelivered`` if anyone has missed any since the
  ///   last flush, with ``Reason/notKept`` if the box could not store some, with
  ///   ``Reason/forbidden`` if it dropped some,
  ///   or with ``Reason/unreachable`` if there has been no relay for the service's
  ///   grace. A recipient that stays away or stuck for that long is given up.
  public func flush() async throws {
    try await client.request(in: sessionCore) { core throws(Failure) in try core.flush(sessionCore)
    }.finished()
  }

  /// Flushes, then gives up the seat. In a cancelled task it leaves without waiting.
  ///
  /// Call ``flush()`` first to learn whether everything arrived.
  public func leave() async {
    try? await flush()
    try? await client.leaveNow(sessionCore).value
  }

  /// Like `send`, but one that must wait is queued, and what is returned waits for it.
  package func enqueue(_ data: Data, topic: String, to members: [Member], reliable: Bool) throws
    -> (@Sendable () async -> Void)?
  {
    let scope = Scope(raw: .lives(members.map(\.life)))
    return try data.withUnsafeBytes { try queue($0, topic, scope, reliable) }.map { request in
      { @Sendable in try? await request.finished() }
    }
  }

  package func turnAway(_ member: Member) {
    client.update { _ in sessionCore.decide(member.life, isTrusted: false) }
  }

  package func isResponsive(_ member: Member) -> Bool {
    client.read { sessionCore.isResponsive(member.life) }
  }

  package func lineage(of member: Member) -> UInt64? {
    client.read { sessionCore.lineage(of: member.life) }
  }

  /// The way into this private session, for an app that passes it on by its own means.
  package var entrance: UInt64 { sessionCore.life }

  package func connect(to peer: PeerID, named name: String, at entrance: UInt64) async throws {
    try await client.request(in: sessionCore) { core throws(Failure) in
      let invitation = EightwayPeerCore.Invitation(
        from: Life(peer: peer.raw, number: entrance), named: DisplayName(shortening: name),
        in: sessionCore.path.session, until: client.now + .seconds(30))
      return try core.accept(invitation, from: nil, into: sessionCore, now: client.now)
    }.finished()
  }

  /// One entry for each peer.
  package func members(in scope: Scope) -> [Member] {
    var seen: Set<PeerID> = []
    let (home, mesh) = (sessionCore.path.session.description, mesh)
    return roster.filter { member in
      let isIn =
        switch scope.raw {
        case .mesh: member.home == home && member.mesh == mesh
        case .peers(let ids): ids.contains(member.id.raw)
        case .session, .lives: true
        }
      return isIn && seen.insert(member.id).inserted
    }
  }

  private func queue(
    _ bytes: UnsafeRawBufferPointer, _ topic: String, _ scope: Scope, _ reliable: Bool
  ) throws -> ServiceClient.Request? {
    try reportingErrors { () throws(Failure) in
      let topic = try Topic(topic)
      return try client.send(in: sessionCore) { core throws(Failure) in
        try core.send(bytes, topic: topic, to: scope.raw, isReliable: reliable, in: sessionCore)
      }
    }
  }
}
