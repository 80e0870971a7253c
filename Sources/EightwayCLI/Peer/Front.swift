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

/// An error as the user is told of it.
struct Complaint {
  var reason: String
  var message: String

  init(_ error: any Error) {
    reason =
      (error as? EightwayError)?.reason.rawValue
      ?? ((error as? Failure)?.reason ?? .invalid).description
    message = String(describing: error)
    if error is CancellationError { (reason, message) = ("cancelled", "it was cancelled") }
  }
}

/// One way for `eightway peer` to face its user: a chat, plain lines, or JSON lines.
protocol Front: Sendable {
  /// Whether a person is typing, for whom the end of the input and a signal both mean goodbye.
  var isInteractive: Bool { get }
  /// Called before joining, which may take a while.
  func begin()
  /// Sends what the user gives until that ends. Returns whether all of it could be sent.
  func pumpInput(to seat: Seat, tell: @escaping @Sendable (News) -> Void) async throws -> Bool
  func show(_ news: News, in seat: Seat)
  func show(_ event: Session.Event, in seat: Seat)
  func show(_ complaint: Complaint, in seat: Seat?)
  /// Called last.
  func end()
}

extension Front {
  var isInteractive: Bool { false }
  func begin() {}
  func end() {}

  /// Passes each line of the input to `send`. A line that fails is reported, and the rest still go.
  func pumpLines(
    limit: Int, to seat: Seat, _ send: (ArraySlice<UInt8>) async throws -> Void
  ) async throws -> Bool {
    var splitter = LineSplitter(limit: limit)
    var isClean = true
    while true {
      let chunk = try await Input.read()
      for line in splitter.lines(in: chunk) {
        do {
          guard line.size <= limit else {
            throw Failure.tooLarge("the line", bytes: line.size, limit: limit)
          }
          try await send(line.bytes)
        } catch let error where error.isAboutOneMessage {
          var complaint = Complaint(error)
          complaint.message = "line \(line.number): \(complaint.message)"
          show(complaint, in: seat)
          isClean = false
        }
      }
      if chunk.isEmpty { return isClean }
    }
  }
}

extension Error {
  /// Whether the session is still fit for the next message.
  var isAboutOneMessage: Bool {
    guard let error = self as? EightwayError else { return self is Failure }
    return [.invalid, .tooLarge, .unknownPeer].contains(error.reason)
  }
}

extension Session.Event {
  /// A sentence for people, for all but messages. `name` says how to show a member.
  func sentence(in seat: Seat, name: (Member) -> String) -> String? {
    switch self {
    case .seated(let mesh):
      "you are in \(seat.session.service)/\(seat.session.name), mesh \(mesh)"
    case .joined(let member):
      "\(name(member)) is here\(member.details(for: seat))"
    case .changed(let member):
      "\(name(member)) is \(member.isAway ? "away" : "here")\(member.details(for: seat))"
    case .left(let member, let reason):
      "\(name(member)) left\(reason == .left ? "" : " (\(reason))")"
    case .gap(let member):
      "messages from \(name(member)) may have been missed"
    case .undelivered(let member, let count):
      "\(count) message\(count == 1 ? "" : "s") may not have reached \(name(member))"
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

extension Member {
  /// Its info, and its session if a bridge brings it here.
  func details(for seat: Seat) -> String {
    let bridged = home == "\(seat.session.service)/\(seat.session.name)" ? [] : ["from \(home)"]
    let parts = bridged + info.map { "\($0.key)=\($0.value)".printable }.sorted()
    return parts.isEmpty ? "" : " (\(parts.joined(separator: ", ")))"
  }
}
