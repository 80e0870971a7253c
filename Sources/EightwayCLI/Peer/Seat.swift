import EightwayClient
import EightwayWire

/// A peer in its session.
struct Seat: Sendable {
  let peer: Peer
  let session: Session
  /// The info that it started with.
  let info: [String: String]
  /// Nil unless the session is private.
  var door: Door?
  let post: Post

  func members(in scope: Session.Scope) throws -> [Member] {
    let members = session.members(in: scope)
    guard !members.isEmpty, members.count >= scope.listedCount else {
      throw Failure(
        .unknownPeer,
        scope.listedCount > 0 ? "a recipient is not in the roster" : "nobody else is here")
    }
    return members
  }

  var requiredDoor: Door {
    get throws {
      guard let door else { throw Failure(.invalid, "invitations need --private") }
      return door
    }
  }
}
