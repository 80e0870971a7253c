import EightwayClient
import EightwayWire

extension Session.Event {
  /// A sentence for people, for all but messages. `name` says how to show a member.
  func sentence(in joined: JoinedPeer, name: (any Named) -> String) -> String? {
    switch self {
    case .seated(let mesh):
      "you are in \(joined.session.service)/\(joined.session.name), mesh \(mesh)"
    case .joined(let member):
      "\(name(member)) is here\(member.details(for: joined))"
    case .changed(let member):
      "\(name(member)) is \(member.isAway ? "away" : "here")\(member.details(for: joined))"
    case .left(let member, let reason):
      "\(name(member)) left\(reason == .left ? "" : " (\(reason))")"
    case .gap(let member):
      "messages from \(name(member)) may have been missed"
    case .undelivered(let member, let count):
      "\(count) message\(count == 1 ? "" : "s") may not have reached \(name(member))"
    case .notKept(let count, let error):
      "\(count) message\(count == 1 ? " was" : "s were") not kept: \(error)"
    case .forbidden(let count, let error):
      "\(count) message\(count == 1 ? " was" : "s were") not sent: \(error)"
    case .rights(let rights):
      rights.sentence
    case .disconnected(let error):
      "lost the relay (\(error)); reconnecting"
    case .reconnected:
      "reconnected"
    case .connecting(let member):
      "connecting with \(name(member))"
    case .notConnected(let member, let error):
      "not connected with \(name(member)): \(error)"
    case .message, .stream, .file:
      nil
    }
  }
}

extension History.Item {
  /// A sentence for people, for all but messages and keys.
  func sentence(name: (any Named) -> String) -> String? {
    switch self {
    case .file(let file): "\(name(file.sender)) shared \(file.name.quoted) (\(file.size.asSize))"
    case .forgotten(_, let moderator, _): "\(name(moderator)) removed a message or a file"
    case .gap: "some of the history expired before it was read"
    case .message, .state, .caughtUp: nil
    }
  }
}

extension Member {
  /// Its info, and its session if a bridge brings it here.
  func details(for joined: JoinedPeer) -> String {
    let bridged = home == "\(joined.session.service)/\(joined.session.name)" ? [] : ["from \(home)"]
    let parts = bridged + info.map { "\($0.key)=\($0.value)".printable }.sorted()
    return parts.isEmpty ? "" : " (\(parts.joined(separator: ", ")))"
  }
}

extension Notification {
  /// For people. `name` says how to show a member.
  func sentence(in joined: JoinedPeer, name: (any Named) -> String) -> String? {
    switch self {
    case .hosting:
      joined.session.hostingCause.map {
        "refused by \($0.message.printable) (\($0.reason)); so this peer runs a relay of its own"
      } ?? "no relay was found, so this peer runs one until there is a better"
    case .unheard:
      "nobody heard: nobody else was in \(joined.session.service)/\(joined.session.name)"
        + ", and it is not kept; --wait-for 1 waits for someone"
    case .found(let member):
      "\(name(member)) is nearby\(member.info.isEmpty ? "" : " (\(member.info.listed.printable))")"
    case .lost(let member): "\(name(member)) is no longer nearby"
    case .invited(_, let invitation):
      "\(name(invitation.sender)) invites you"
        + (invitation.context.isEmpty
          ? "" : ": " + String(decoding: invitation.context, as: UTF8.self).quoted)
    case .progress(let file, let progress):
      // In a large folder most files wait for their turn, which is no news.
      progress.waitingFor.flatMap { wait in
        wait == .turn
          ? nil
          : "\(file.name.quoted) \(file.direction) \(file.other.map(name) ?? "the box") \(wait.phrase)"
      }
    case .received(let file, let size, let path):
      "saved \(path.printable) (\(size.asSize)) from \(file.other.map(name) ?? "the box")"
    case .shared(let file, _): "the box has \(file.quoted)"
    case .receipt(let receipt, let file):
      "\(name(receipt.reader)) has \(file?.quoted ?? "a file that you shared")"
    case .moderated(let act): [.list, .ban, .mute].contains(act.action) ? nil : "done"
    case .sanction(let sanction): sanction.sentence
    case .noHistory: nil
    case .sent(let file, let member): "\(name(member)) has \(file.quoted)"
    case .fileFailed(let file, let error):
      "\(file.name.quoted) \(file.direction) \(file.other.map(name) ?? "the box") failed: \(UserError(error).message)"
    }
  }
}

extension EightwayClient.Sanction {
  var sentence: String {
    "\(name.map { "\($0.quoted) " } ?? "")(\(target)) is \(kind == .ban ? "banned from" : "muted in") "
      + "\(sessions.printable), by \(moderator.quoted)\(time.map { " at \($0.clockText)" } ?? "")"
      + (target.count == 32
        ? "; that holds only for this ID, which is free to change"
        : name == nil ? "; the box knew no name for that pass, so check its ID" : "")
  }
}

extension TransferProgress {
  var fraction: Double { total == 0 ? 1 : Double(completed) / Double(total) }
  var text: String { "\(completed.asSize) of \(total.asSize)" }
}

extension TransferProgress.Wait {
  /// It follows the name of a file.
  var phrase: String {
    switch cause {
    case .relay: "waits for a connection to the relay"
    case .peer: "waits for the other peer to come back"
    case .turn: "waits for its turn"
    case .acceptance: "waits to be accepted"
    case .receiver: "waits for the receiver to store it"
    case .network: "waits for the network"
    }
  }
}
