import EightwayPeerCore
import EightwayWire

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Something that a moderator does, in the sessions of its pass and on every box.
public struct Moderation: Sendable {
  package let raw: ModerationRequest

  package init(_ raw: ModerationRequest) { self.raw = raw }

  /// Ends that peer's seats. It may join again.
  public static func kick(_ peer: PeerID) -> Moderation { Self(.init(.kick, peer.description)) }

  /// Ends its seats and keeps it out. If its pass has no name on it, only this ID is kept out.
  public static func ban(_ peer: PeerID) -> Moderation { Self(.init(.ban, peer.description)) }

  /// Keeps out all who hold the pass with that ID.
  public static func ban(pass id: String) -> Moderation { Self(.init(.ban, id)) }

  /// Lets it hear, but not send. It is on the pass or the ID as a ban is.
  public static func mute(_ peer: PeerID) -> Moderation { Self(.init(.mute, peer.description)) }

  /// Lifts the bans on that peer.
  public static func unban(_ peer: PeerID) -> Moderation { Self(.init(.unban, peer.description)) }

  /// Lifts the mutes on that peer.
  public static func unmute(_ peer: PeerID) -> Moderation { Self(.init(.unmute, peer.description)) }

  /// Lifts every sanction of that kind on its target.
  public static func lift(_ sanction: Sanction) -> Moderation {
    Self(.init(sanction.kind == .ban ? .unban : .unmute, sanction.target))
  }

  /// Seats it in that mesh of its session.
  public static func move(_ peer: PeerID, to mesh: String) -> Moderation {
    Self(.init(.move, peer.description, mesh: mesh))
  }

  /// Removes the kept message or the shared file with that ID.
  public static func forget(_ id: String) -> Moderation { Self(.init(.forget, id)) }
}

/// A ban or a mute that is in force.
public struct Sanction: Hashable, Sendable {
  /// What it does. Later versions may add cases.
  @nonexhaustive
  public enum Kind: Sendable {
    /// It keeps its target out.
    case ban
    /// It keeps its target from sending.
    case mute
  }

  private let raw: EightwayWire.Sanction

  init(_ raw: EightwayWire.Sanction) { self.raw = raw }

  /// What it does.
  public var kind: Kind { raw.key.kind == .ban ? .ban : .mute }
  /// The ID of a pass, or of a peer.
  public var target: String { raw.key.subject.description }
  /// What the target was called, if that was known. Escape it before showing it.
  public var name: String? { raw.name?.text }
  /// Where it holds, with `*` for any text.
  public var sessions: String { raw.key.sessions.description }
  /// The name of whoever imposed it.
  public var moderator: String { raw.moderator.text }
  /// When, if the box knew the date.
  public var time: Date? {
    raw.time > 0 ? Date(timeIntervalSince1970: Double(raw.time) / 1000) : nil
  }
}

extension Session {
  /// Returns once this peer's box has done it. A ban or a mute is then on its disk.
  ///
  /// - Throws: ``EightwayError``, with ``Reason/forbidden`` unless ``Rights/mayModerate``.
  public func moderate(_ act: Moderation) async throws { _ = try await ask(act.raw) }

  /// The bans and mutes that this moderator could lift.
  public func sanctions() async throws -> [Sanction] {
    try await ask(ModerationRequest(.list)).map(Sanction.init)
  }

  private func ask(_ request: ModerationRequest) async throws -> [EightwayWire.Sanction] {
    // The relay would take longer text for a breach of the protocol.
    guard max(request.target.utf8.count, request.mesh.utf8.count) <= 255 else {
      throw EightwayError(Failure(.invalid, "that is too long to be an ID or the name of a mesh"))
    }
    return try await StoreHandle(ModerationTask(request), in: self).advance {
      task throws(Failure) in
      if let failure = task.failure { throw failure }
      return task.isOver ? task.sanctions : nil
    }
  }
}
