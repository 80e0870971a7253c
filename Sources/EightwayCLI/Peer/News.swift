import EightwayClient

/// A file on its way to or from another peer.
struct Parcel: Sendable {
  let name: String
  let partner: Member
  let isOurs: Bool

  var direction: String { isOurs ? "to" : "from" }
}

/// What a front is told besides the session's own events.
enum News: Sendable {
  case hosting
  case found(Member)
  case lost(Member)
  case invited(Int, Invitation)
  case progress(Parcel, TransferProgress)
  case received(IncomingFile, path: String)
  case sent(String, to: Member)
  case fileFailed(Parcel, any Error)
}
