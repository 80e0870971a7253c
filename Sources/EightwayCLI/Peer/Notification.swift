import EightwayClient
import EightwayWire

/// Another peer, whether it is here or has only left something that is kept.
protocol Named: Sendable {
  var id: PeerID { get }
  var name: String { get }
  var role: String? { get }
  var isVerified: Bool { get }
}

extension Member: Named {}
extension Author: Named {}

/// A file on its way to or from another peer, or the box.
struct FileTransfer: Sendable {
  let name: String
  /// Nil for one that is being shared.
  let other: (any Named)?
  let isOutgoing: Bool
  /// That of a shared file which is being fetched.
  var id: String?

  var direction: String { isOutgoing ? "to" : "from" }
}

/// What a front is told besides the session's own events.
enum Notification: Sendable {
  case hosting
  /// Its input has ended, and it was alone all along.
  case unheard
  case found(Member)
  case lost(Member)
  case invited(Int, Invitation)
  case progress(FileTransfer, TransferProgress)
  case received(FileTransfer, size: Int, path: String)
  case sent(String, to: Member)
  case shared(String, id: String)
  /// With the file's name, if this run has shared it or read of it.
  case receipt(Receipt, name: String?)
  case fileFailed(FileTransfer, any Error)
  /// The history is not coming, or not soon.
  case noHistory
  case moderated(ModerationRequest)
  case sanction(EightwayClient.Sanction)
}
