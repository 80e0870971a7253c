import EightwayClient
import EightwayWire

/// Moderation as people ask for it, in the chat and in `eightway moderate`.
extension Session {
  /// Whatever goes wrong concerns only this act, unless the session has ended, which its events tell.
  func perform(_ act: ModerationRequest, tell: (Notification) -> Void) async throws {
    do {
      if act.action == .list {
        for sanction in try await sanctions() { tell(.sanction(sanction)) }
      } else {
        try await moderate(Moderation(act))
      }
    } catch let error as EightwayError {
      throw Failure(EightwayWire.Reason(error.reason.rawValue), error.description)
    }
    tell(.moderated(act))
  }

  /// For people, who are shown what a ban or a mute has come down on.
  func performAndShow(_ act: ModerationRequest, tell: (Notification) -> Void) async throws {
    let name = roster.first { $0.id.description == act.target }?.name ?? "\(act.target.dropFirst())"
    try await perform(act, tell: tell)
    guard act.action == .ban || act.action == .mute, let all = try? await sanctions() else {
      return
    }
    let alike = all.filter { ($0.kind == .ban) == (act.action == .ban) }
    // The box may have put a pass in the place of the peer, and lists the latest last.
    let made = alike.last { $0.target == act.target || $0.name == name } ?? alike.last
    for sanction in alike where sanction.target == made?.target { tell(.sanction(sanction)) }
  }

  /// The ID that a person means by a name, an ID or the start of one. Between namesakes it never guesses.
  func target(_ text: String, of action: ModerationRequest.Action) async throws -> String {
    guard action != .forget else { return text }
    guard (try? Subject(parsing: text)) == nil else {
      // Or a peer could call itself by another's ID, and have that one banned in its place.
      guard let namesake = roster.first(where: { $0.name == text && $0.id.description != text })
      else { return text }
      throw Failure(
        .invalid,
        "that is an ID, but also the name that \(namesake.id) has chosen; give that ID to act on it"
      )
    }
    let isLifting = action == .unban || action == .unmute
    let known: [(id: String, name: String)] =
      isLifting
      ? try await sanctions().filter { ($0.kind == .ban) == (action == .unban) }.map {
        ($0.target, $0.name ?? "")
      }
      : roster.map { ($0.id.description, $0.name) }
    var matches = Set(
      known.filter { id, name in
        name == text || "\(name)#\(id.prefix(4))" == text || text.count >= 4 && id.hasPrefix(text)
      }.map(\.id))
    let isImposing = action == .ban || action == .mute
    let passes = Set(roster.filter { matches.contains($0.id.description) }.map(\.pass))
    // One person may be here on several devices.
    if isImposing, passes.count == 1, passes != [nil] { matches = Set(matches.prefix(1)) }
    // The box knows who has just left.
    if isImposing, matches.isEmpty { return "@" + text }
    guard matches.count <= 1 else {
      let choices = matches.sorted().map { id in
        id + (roster.first { $0.id.description == id }?.standing.map { " (\($0))" } ?? "")
      }
      throw Failure(
        .invalid, "\(text.quoted) could be \(choices.joined(separator: " or ")); give the ID")
    }
    guard let id = matches.first else {
      let nearest = text.nearest(in: known.map(\.name)).map { "; did you mean \($0.quoted)?" } ?? ""
      let place = isLifting ? "\(action == .unban ? "banned" : "muted") here" : "here"
      throw Failure(
        .unknownPeer, "nobody called \(SharedKey.redacting(text).quoted) is \(place)\(nearest)")
    }
    return id
  }
}

extension Named {
  /// What its pass says of it, if it has one.
  var standing: String? { role.map { isVerified ? $0 : "\($0), unverified" } }
}

extension EightwayClient.Rights {
  /// For the peer that has them.
  var sentence: String {
    guard !isMuted else { return "a moderator has muted you; you still hear the others" }
    let who = [name?.quoted, role].compactMap { $0 }.joined(separator: ", ")
    return "\(who.isEmpty ? "" : "as \(who), ")you \(phrase)"
  }

  /// It follows whoever has them.
  var phrase: String {
    let said = topics.map {
      $0.isEmpty ? "send on no topic" : "send on \($0.map(\.quoted).joined(separator: ", "))"
    }
    let rates = [
      messagesPerSecond.map { "\($0) message\($0 == 1 ? "" : "s")" }, bytesPerSecond?.asSize,
    ].compactMap { $0 }
    let deeds = [
      ("send files", maySendFiles), ("use private sessions", mayMeetPrivately),
      ("moderate", mayModerate),
    ]
    let (allowed, denied) = (deeds.filter(\.1).map(\.0), deeds.filter { !$0.1 }.map(\.0))
    return [
      "may \(said ?? "send on any topic")"
        + (rates.isEmpty ? "" : ", up to \(rates.joined(separator: " and ")) a second"),
      allowed.isEmpty ? nil : "may \(allowed.joined(separator: " and "))",
      denied.isEmpty ? nil : "may not \(denied.joined(separator: " or "))",
    ].compactMap { $0 }.joined(separator: "; ")
  }
}
