import EightwayClient
import EightwayWire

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
    case .fileFailed(let file, let error):
      "\(file.name.quoted) \(file.direction) \(name(file.partner)) failed: \(Complaint(error).message)"
    }
  }
}

extension TransferProgress {
  var fraction: Double { total == 0 ? 1 : Double(completed) / Double(total) }
  var text: String { "\(completed.asSize) of \(total.asSize)" }
}
