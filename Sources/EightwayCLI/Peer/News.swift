import EightwayClient
import EightwayWire

/// What a front is told besides the session's own events.
enum News: Sendable {
  case hosting
  case found(Member)
  case lost(Member)
  case invited(Int, Invitation)
  case progress(String, TransferProgress)
  case received(IncomingFile, path: String)
  case sent(String, to: Member)
  case fileFailed(String, Member, any Error, isOurs: Bool)

  /// For people. `name` says how to show a member.
  func sentence(in seat: Seat, name: (Member) -> String) -> String? {
    switch self {
    case .hosting: "no relay was found, so this peer runs one until there is a better"
    case .found(let member):
      "\(name(member)) is nearby\(member.info.isEmpty ? "" : " (\(member.info.listed.printable))")"
    case .lost(let member): "\(name(member)) is no longer nearby"
    case .invited(_, let invitation):
      "\(name(invitation.sender)) invites you"
        + (invitation.context.isEmpty
          ? "" : ": " + String(decoding: invitation.context, as: UTF8.self).quoted)
    case .progress: nil
    case .received(let file, let path):
      "saved \(path.printable) (\(file.size.asSize)) from \(name(file.sender))"
    case .sent(let file, let member): "\(name(member)) has \(file.quoted)"
    case .fileFailed(let file, let member, let error, let isOurs):
      "\(file.quoted) \(isOurs ? "to" : "from") \(name(member)) failed: \(Complaint(error).message)"
    }
  }
}

extension TransferProgress {
  var fraction: Double { total == 0 ? 1 : Double(completed) / Double(total) }
  var text: String { "\(completed.asSize) of \(total.asSize)" }
}
