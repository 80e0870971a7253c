import EightwayClient
import EightwayPlatform
import EightwayWire
import FoundationEssentials

/// For programs: each line, in or out, is one JSON object.
struct JSONFront: Front {
  /// Room for a message of the greatest size with every byte escaped.
  private static let lineLimit = 6 * Limits.messageBytes + 65_536

  let topic: String
  private let isSeated = Locked(false)

  init(topic: String) { self.topic = topic }

  func pumpInput(to seat: Seat, tell: @escaping @Sendable (News) -> Void) async throws -> Bool {
    try await pumpLines(limit: Self.lineLimit, to: seat) { line in
      guard let request = try JSONRequest(line: line) else { return }
      if let info = request.info { try seat.peer.setInfo(info) }
      if let (id, context) = request.invitation {
        try seat.requiredDoor.invite(id, context: context)
      }
      if let (number, isYes) = request.answer {
        try seat.requiredDoor.answer(number, accepting: isYes) { show(Complaint($0), in: seat) }
      }
      if let (path, name) = request.file {
        seat.post.send(
          path, named: name, to: try seat.members(in: request.scope), in: seat.session, tell: tell)
      }
      if let name = request.cancelled, seat.post.cancel(name).isEmpty {
        throw Failure(.invalid, "no file called \(name.quoted) is under way")
      }
      guard let data = request.data else { return }
      try await seat.session.send(
        data, topic: request.topic ?? topic, to: request.scope, reliable: request.isReliable)
    }
  }

  func show(_ event: Session.Event, in seat: Seat) {
    switch event {
    case .seated(let mesh):
      let isMove = isSeated.withLock { isSeated in
        defer { isSeated = true }
        return isSeated
      }
      emit(isMove ? "moved" : "joined", seat, ["id": .id(seat.peer.id), "mesh": .text(mesh)])
    case .joined(let member), .changed(let member):
      emit(
        "peer", seat,
        [
          "id": .id(member.id), "name": .text(member.name), "info": .map(member.info),
          "mesh": member.mesh.map(JSONValue.text) ?? .null, "away": .flag(member.isAway),
          "home": .text(member.home),
        ])
    case .left(let member, let reason):
      emit(
        "left", seat,
        ["id": .id(member.id), "reason": .text(reason.rawValue), "home": .text(member.home)])
    case .message(let message):
      let text = message.text
      emit(
        "message", seat,
        [
          "from": .id(message.sender.id), "name": .text(message.sender.name),
          "topic": .text(message.topic),
          (text == nil ? "base64" : "text"): .text(text ?? message.data.base64EncodedString()),
        ])
    case .gap(let member):
      emit("gap", seat, ["from": .id(member.id)])
    case .undelivered(let member, let count):
      emit("undelivered", seat, ["to": .id(member.id), "count": .number(count)])
    case .disconnected(let error):
      emit("disconnected", seat, fields(of: Complaint(error)))
    case .reconnected:
      emit("reconnected", seat, [:])
    case .connecting(let member):
      emit("connecting", seat, ["id": .id(member.id), "name": .text(member.name)])
    case .notConnected(let member, let error):
      emit(
        "not_connected", seat,
        [
          "id": .id(member.id), "reason": .text(error.reason.rawValue),
          "message": .text(error.description),
        ])
    case .stream, .file: break
    }
  }

  func show(_ news: News, in seat: Seat) {
    switch news {
    case .hosting: emit("hosting", seat, [:])
    case .found(let member):
      emit(
        "found", seat,
        ["id": .id(member.id), "name": .text(member.name), "info": .map(member.info)])
    case .lost(let member): emit("lost", seat, ["id": .id(member.id)])
    case .invited(let number, let invitation):
      emit(
        "invitation", seat,
        [
          "number": .number(number), "from": .id(invitation.sender.id),
          "name": .text(invitation.sender.name),
          "context": .text(String(decoding: invitation.context, as: UTF8.self)),
        ])
    case .progress(let file, let progress):
      emit(
        "file_progress", seat,
        [
          file.direction: .id(file.partner.id), "name": .text(file.name),
          "completed": .number(progress.completed), "size": .number(progress.total),
        ])
    case .received(let file, let path):
      emit(
        "file", seat,
        [
          "from": .id(file.sender.id), "name": .text(file.name), "size": .number(file.size),
          "path": .text(path),
        ])
    case .sent(let name, let member):
      emit("file_sent", seat, ["to": .id(member.id), "name": .text(name)])
    case .fileFailed(let file, let error):
      let complaint = Complaint(error)
      emit(
        "file_failed", seat,
        [
          file.direction: .id(file.partner.id), "name": .text(file.name),
          "reason": .text(complaint.reason), "message": .text(complaint.message),
        ])
    }
  }

  func show(_ complaint: Complaint, in seat: Seat?) { emit("error", seat, fields(of: complaint)) }

  private func fields(of complaint: Complaint) -> KeyValuePairs<String, JSONValue> {
    ["reason": .text(complaint.reason), "message": .text(complaint.message)]
  }

  private func emit(_ event: String, _ seat: Seat?, _ fields: KeyValuePairs<String, JSONValue>) {
    var pairs = [(key: "event", value: JSONValue.text(event))] + fields
    if let seat { pairs.append(("session", .text(seat.session.name))) }
    Output.standard.write { output in
      JSONValue.write(object: pairs, to: &output)
      output.append(10)
    }
  }
}
