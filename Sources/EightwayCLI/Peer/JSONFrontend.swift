import EightwayClient
import EightwayPlatform
import EightwayWire
import FoundationEssentials

/// For programs: each line, in or out, is one JSON object.
struct JSONFrontend: Frontend {
  /// Room for a message of the greatest size with every byte escaped.
  private static let lineLimit = 6 * Limits.messageBytes + 65_536

  let topic: String
  private let isSeated = Locked(false)

  init(topic: String) { self.topic = topic }

  func pumpInput(to joined: JoinedPeer, tell: @escaping @Sendable (Notification) -> Void)
    async throws -> Bool
  {
    try await pumpLines(limit: Self.lineLimit, to: joined) { line in
      guard let request = try JSONRequest(line: line) else { return }
      if let info = request.info { try joined.peer.setInfo(info) }
      if let (id, context) = request.invitation {
        try joined.requiredInvitations.invite(id, context: context)
      }
      if let (number, isYes) = request.answer {
        try joined.requiredInvitations.answer(number, accepting: isYes) {
          show(UserError($0), in: joined)
        }
      }
      if let (path, name) = request.file {
        joined.transfers.send(
          path, named: name, to: try joined.members(in: request.scope), in: joined.session,
          tell: tell)
      }
      if let name = request.cancelled, joined.transfers.cancel(name).isEmpty {
        throw Failure(.invalid, "no file called \(name.quoted) is under way")
      }
      if let (path, name) = request.shared {
        joined.transfers.share(path, named: name, in: joined.session, tell: tell)
      }
      if let act = request.moderation { try await joined.session.perform(act, tell: tell) }
      if let key = request.key {
        guard let data = request.data else {
          return try await joined.session.remove(key: key, topic: request.topic ?? topic)
        }
        return try await joined.session.send(data, topic: request.topic ?? topic, key: key)
      }
      guard let data = request.data else { return }
      try await joined.session.send(
        data, topic: request.topic ?? topic, to: request.scope, reliable: request.isReliable)
    }
  }

  func show(_ event: Session.Event, in joined: JoinedPeer) {
    switch event {
    case .seated(let mesh):
      let isMove = isSeated.withLock { isSeated in
        defer { isSeated = true }
        return isSeated
      }
      emit(isMove ? "moved" : "joined", joined, ["id": .id(joined.peer.id), "mesh": .text(mesh)])
    case .joined(let member), .changed(let member):
      emit(
        "peer", joined,
        [
          "id": .id(member.id), "name": .text(member.name), "info": .map(member.info),
          "mesh": member.mesh.map(JSONValue.text) ?? .null, "away": .flag(member.isAway),
          "home": .text(member.home), "role": .optional(member.role),
          "verified": .flag(member.isVerified), "reach": member.reach.map(JSONValue.list) ?? .null,
        ])
    case .left(let member, let reason):
      emit(
        "left", joined,
        ["id": .id(member.id), "reason": .text(reason.rawValue), "home": .text(member.home)])
    case .message(let message):
      let (form, content) = Self.content(message.data)
      emit(
        "message", joined,
        [
          "from": .id(message.sender.id), "name": .text(message.sender.name),
          "topic": .text(message.topic), form: content, "message_id": .optional(message.id),
          "role": .optional(message.sender.role), "verified": .flag(message.sender.isVerified),
        ])
    case .notKept(let count, let error): emit("not_kept", joined, fields(of: error, count: count))
    case .forbidden(let count, let error):
      emit("forbidden", joined, fields(of: error, count: count))
    case .rights(let rights):
      emit(
        "rights", joined,
        [
          "role": .optional(rights.role), "name": .optional(rights.name),
          "sessions": rights.sessions.map(JSONValue.list) ?? .null,
          "topics": rights.topics.map(JSONValue.list) ?? .null,
          "messages_per_second": rights.messagesPerSecond.map(JSONValue.number) ?? .null,
          "bytes_per_second": rights.bytesPerSecond.map(JSONValue.number) ?? .null,
          "files": .flag(rights.maySendFiles), "private": .flag(rights.mayMeetPrivately),
          "moderate": .flag(rights.mayModerate), "muted": .flag(rights.isMuted),
        ])
    case .gap(let member):
      emit("gap", joined, ["from": .id(member.id)])
    case .undelivered(let member, let count):
      emit("undelivered", joined, ["to": .id(member.id), "count": .number(count)])
    case .disconnected(let error):
      emit("disconnected", joined, fields(of: UserError(error)))
    case .reconnected:
      emit("reconnected", joined, [:])
    case .connecting(let member):
      emit("connecting", joined, ["id": .id(member.id), "name": .text(member.name)])
    case .notConnected(let member, let error):
      emit(
        "not_connected", joined,
        [
          "id": .id(member.id), "reason": .text(error.reason.rawValue),
          "message": .text(error.description),
        ])
    case .stream, .file: break
    }
  }

  func show(_ item: History.Item, in joined: JoinedPeer) {
    switch item {
    case .message(let message):
      let (form, content) = Self.content(message.data)
      emit(
        "kept", joined,
        [
          "message_id": .text(message.id), "from": .id(message.sender.id),
          "name": .text(message.sender.name), "topic": .text(message.topic), form: content,
          "time": .time(message.time), "role": .optional(message.sender.role),
          "verified": .flag(message.sender.isVerified),
        ])
    case .state(let change):
      let (form, content) = change.data.map(Self.content) ?? ("text", .null)
      emit(
        "state", joined,
        [
          "topic": .text(change.topic), "key": .text(change.key), form: content,
          "from": .optional(change.sender?.id.description), "name": .optional(change.sender?.name),
          "time": .time(change.time), "role": .optional(change.sender?.role),
          "verified": .flag(change.sender?.isVerified == true),
        ])
    case .file(let file):
      emit(
        "kept_file", joined,
        [
          "message_id": .text(file.id), "from": .id(file.sender.id), "name": .text(file.name),
          "size": .number(file.size), "time": .time(file.time), "role": .optional(file.sender.role),
          "verified": .flag(file.sender.isVerified),
        ])
    case .forgotten(let id, let moderator, let time):
      emit(
        "forgotten", joined,
        [
          "message_id": .text(id), "from": .id(moderator.id), "name": .text(moderator.name),
          "time": .time(time),
        ])
    case .gap: emit("history_gap", joined, [:])
    case .caughtUp: emit("caught_up", joined, [:])
    }
  }

  func show(_ notification: Notification, in joined: JoinedPeer) {
    switch notification {
    case .hosting:
      let cause = joined.session.hostingCause
      emit(
        "hosting", joined,
        ["reason": .optional(cause?.reason.description), "message": .optional(cause?.message)])
    case .unheard: break
    case .found(let member):
      emit(
        "found", joined,
        ["id": .id(member.id), "name": .text(member.name), "info": .map(member.info)])
    case .lost(let member): emit("lost", joined, ["id": .id(member.id)])
    case .invited(let number, let invitation):
      emit(
        "invitation", joined,
        [
          "number": .number(number), "from": .id(invitation.sender.id),
          "name": .text(invitation.sender.name),
          "context": .text(String(decoding: invitation.context, as: UTF8.self)),
        ])
    case .progress(let file, let progress):
      emit(
        "file_progress", joined,
        [
          file.direction: .optional(file.other?.id.description), "name": .text(file.name),
          "completed": .number(progress.completed), "size": .number(progress.total),
          "waiting": progress.waitingFor.map { .text($0.description) } ?? .null,
        ])
    case .received(let file, let size, let path):
      emit(
        "file", joined,
        [
          "from": .optional(file.other?.id.description), "name": .text(file.name),
          "size": .number(size),
          "path": .path(path), "message_id": .optional(file.id),
        ])
    case .shared(let name, let id):
      emit("shared", joined, ["name": .text(name), "message_id": .text(id)])
    case .receipt(let receipt, _):
      emit(
        "receipt", joined,
        [
          "message_id": .text(receipt.fileID), "from": .id(receipt.reader.id),
          "name": .text(receipt.reader.name), "time": .time(receipt.time),
        ])
    case .moderated(let act):
      emit(
        "moderated", joined,
        [
          "action": .optional(act.action.map { "\($0)" }),
          "target": act.target.isEmpty ? .null : .text(act.target),
        ])
    case .sanction(let sanction):
      emit(
        "sanction", joined,
        [
          "kind": .text(sanction.kind == .ban ? "ban" : "mute"), "target": .text(sanction.target),
          "name": .optional(sanction.name),
          "sessions": .text(sanction.sessions), "by": .text(sanction.moderator),
          "time": .time(sanction.time),
        ])
    case .noHistory: break
    case .sent(let name, let member):
      emit("file_sent", joined, ["to": .id(member.id), "name": .text(name)])
    case .fileFailed(let file, let error):
      let userError = UserError(error)
      emit(
        "file_failed", joined,
        [
          file.direction: .optional(file.other?.id.description), "name": .text(file.name),
          "reason": .text(userError.reason), "message": .text(userError.message),
        ])
    }
  }

  func show(_ userError: UserError, in joined: JoinedPeer?) {
    emit("error", joined, fields(of: userError))
  }

  private static func content(_ data: Data) -> (form: String, JSONValue) {
    data.text.map { ("text", .text($0)) } ?? ("base64", .text(data.base64EncodedString()))
  }

  private func fields(of error: EightwayError, count: Int) -> KeyValuePairs<String, JSONValue> {
    [
      "count": .number(count), "reason": .text(error.reason.rawValue),
      "message": .text(error.description),
    ]
  }

  private func fields(of userError: UserError) -> KeyValuePairs<String, JSONValue> {
    ["reason": .text(userError.reason), "message": .text(userError.message)]
  }

  private func emit(
    _ event: String, _ joined: JoinedPeer?, _ fields: KeyValuePairs<String, JSONValue>
  ) {
    var pairs = [(key: "event", value: JSONValue.text(event))] + fields
    if let joined { pairs.append(("session", .text(joined.session.name))) }
    Output.standard.write { output in
      JSONValue.write(object: pairs, to: &output)
      output.append(10)
    }
  }
}
