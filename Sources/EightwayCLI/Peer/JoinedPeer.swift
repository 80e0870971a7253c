import EightwayClient
import EightwayWire

/// A peer in its session.
struct JoinedPeer: Sendable {
  let peer: Peer
  let session: Session
  /// The info that it started with.
  let info: [String: String]
  /// Nil unless the session is private.
  var invitations: InvitationHandler?
  let transfers: FileTransfers
  var history: HistoryFollower?

  func members(in scope: Session.Scope) throws -> [Member] {
    let members = session.members(in: scope)
    guard !members.isEmpty, members.count >= scope.listedCount else {
      throw Failure(
        .unknownPeer,
        scope.listedCount > 0 ? "a recipient is not in the roster" : "nobody else is here")
    }
    return members
  }

  var requiredInvitations: InvitationHandler {
    get throws {
      guard let invitations else { throw Failure(.invalid, "invitations need --private") }
      return invitations
    }
  }
}
