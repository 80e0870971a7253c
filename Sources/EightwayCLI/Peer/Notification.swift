import EightwayClient

/// A file on its way to or from another peer.
struct FileTransfer: Sendable {
  let name: String
  let other: Member
  let isOutgoing: Bool

  var direction: String { isOutgoing ? "to" : "from" }
}

/// What a front is told besides the session's own events.
enum Notification: Sendable {
  case hosting
  case found(Member)
  case lost(Member)
  case invited(Int, Invitation)
  case progress(FileTransfer, TransferProgress)
  case received(IncomingFile, path: String)
  case sent(String, to: Member)
  case fileFailed(FileTransfer, any Error)
}
