import EightwayClient
import EightwayPlatform
import EightwayWire

/// For people: messages scroll above a line that stays put while it is typed.
final class ChatFrontend: Frontend {
  private static let help = table([
    ("/who", "list who is here, by mesh"),
    ("/mesh TEXT", "say something to your own mesh only"),
    ("/to NAME TEXT", "say something to one peer, by name or by the start of its ID"),
    ("/info KEY=VALUE", "change your info; an empty value removes the key"),
    ("/send FILE", "send a file to everyone; /cancel stops the files under way"),
    ("/share FILE", "leave a file on the box, for those who come later too"),
    ("/nearby", "list who could be invited, with --private"),
    ("/invite NUMBER|NAME", "invite one of them"),
    ("/accept, /decline", "answer the newest invitation, or the one with a NUMBER"),
    ("/kick, /ban, /mute NAME", "for moderators; /unban and /unmute undo, and /bans lists"),
    ("/move NAME MESH", "for moderators: seat a peer in another mesh"),
    ("/forget TEXT", "for moderators: remove the latest kept message or file with that in it"),
    ("/quit", "leave; so do Ctrl-D and Ctrl-C"),
  ])

  private let topic: String
  private let screen = Screen()
  /// As they were last listed, so that a number means what the user saw.
  private let listed = Locked<[Member]>([])
  /// Lines are printed under its lock, or a live one could overtake one from the history.
  private let transcript = Locked(ChatTranscript())

  init(topic: String) { self.topic = topic }

  var isInteractive: Bool { true }

  func begin() { screen.print(dim("Looking for a relay…")) }

  func end() { screen.close() }

  func pumpInput(to joined: JoinedPeer, tell: @escaping @Sendable (Notification) -> Void)
    async throws -> Bool
  {
    screen.print(dim("Type to talk. /help lists the commands."))
    screen.open(prompt: "> ")
    defer {
      screen.close()
      let away = joined.session.roster.filter(\.isAway).map { name(of: $0, in: joined) }
      if !away.isEmpty {
        screen.print(
          dim("Anything unsent waits for \(away.joined(separator: ", ")); Ctrl-C leaves now."))
      }
    }
    var (info, isPicking) = (joined.info, false)
    while let lines = screen.type(try await Input.read()) {
      for line in lines where !line.isEmpty {
        if line == "/quit" { return true }
        do {
          try await perform(line, in: joined, info: &info, isPicking: &isPicking, tell: tell)
        } catch let error where error.isAboutOneMessage {
          show(UserError(error), in: joined)
        }
      }
    }
    return true
  }

  func show(_ event: Session.Event, in joined: JoinedPeer) {
    if case .message(let message) = event {
      showLive(in: joined) { joined.history == nil ? [message] : $0.take(message) }
    } else if let sentence = event.sentence(in: joined, name: { name(of: $0, in: joined) }) {
      screen.print(dim("· \(sentence)"))
    }
  }

  func show(_ item: History.Item, in joined: JoinedPeer) {
    switch item {
    case .message(let message):
      // What is typed here is shown as it is sent.
      guard !joined.session.isOwn(message.sender) else { return }
      let time = message.time.map { dim($0.clockText) + " " } ?? ""
      let text = message.data.shownText
      transcript.withLock {
        guard $0.isNew(message.id) else { return }
        $0.showed(String(text.prefix(1000)), id: message.id)
        screen.print(time + line(text, on: message.topic, by: message.sender, in: joined))
      }
    case .caughtUp:
      showLive(in: joined) { $0.endWait() }
    default:
      if case .file(let file) = item { transcript.withLock { $0.showed(file.name, id: file.id) } }
      item.sentence { name(of: $0, in: joined) }.map { screen.print(dim("· \($0)")) }
    }
  }

  private func showLive(in joined: JoinedPeer, _ due: (inout ChatTranscript) -> [Message]) {
    transcript.withLock { transcript in
      for message in due(&transcript) {
        let text = message.data.shownText
        transcript.showed(String(text.prefix(1000)), id: message.id)
        screen.print(line(text, on: message.topic, by: message.sender, in: joined))
      }
    }
  }

  private func line(_ text: String, on topic: String, by sender: any Named, in joined: JoinedPeer)
    -> String
  {
    let label = topic == self.topic ? "" : dim(" [\(topic.printable)]")
    return
      "\(badge(of: sender))\(coloured(name(of: sender, in: joined), sender.id))\(label): \(text)"
  }

  func show(_ notification: Notification, in joined: JoinedPeer) {
    if case .noHistory = notification { showLive(in: joined) { $0.endWait() } }
    if case .progress(_, let progress) = notification {
      screen.setPrompt(
        progress.fraction < 1 ? "\(ProgressLine.bar(progress.fraction, width: 10)) > " : "> ")
    }
    if case .fileFailed = notification { screen.setPrompt("> ") }
    guard let sentence = notification.sentence(in: joined, name: { name(of: $0, in: joined) })
    else { return }
    guard case .invited(let number, _) = notification else {
      return screen.print(dim("· \(sentence)"))
    }
    screen.print(screen.styled("\(sentence). Accept? y or n (or later, /accept \(number))", "1"))
  }

  func show(_ userError: UserError, in joined: JoinedPeer?) {
    screen.print(screen.styled("\(userError.message) (\(userError.reason))", "31"))
  }

  private func perform(
    _ line: String, in joined: JoinedPeer, info: inout [String: String], isPicking: inout Bool,
    tell: @escaping @Sendable (Notification) -> Void
  ) async throws {
    var line = line
    // Straight after a question, the bare answer will do.
    if exchange(&isPicking, with: false), Int(line) != nil { line = "/invite " + line }
    if joined.invitations?.isAsked == true {
      line = ["y": "/accept", "n": "/decline"][line] ?? line
    }
    let command = line.prefix { $0 != " " }
    let rest = String(line.dropFirst(command.count + 1))
    switch command {
    case "/help":
      screen.print(Self.help)
    case "/who":
      screen.print(who(in: joined))
    case "/mesh" where !rest.isEmpty:
      try await say(rest, to: .mesh, label: " to the mesh", in: joined)
    case "/to":
      let (member, text) = try addressee(in: rest, of: joined)
      try await say(
        text, to: .peers([member.id]), label: " to \(name(of: member, in: joined))", in: joined)
    case "/send" where !rest.isEmpty:
      joined.transfers.send(
        rest, named: nil, to: try joined.members(in: .session), in: joined.session, tell: tell)
    case "/share" where !rest.isEmpty:
      joined.transfers.share(rest, named: nil, in: joined.session, tell: tell)
    case "/cancel":
      joined.transfers.cancel()
    case "/nearby", "/invite":
      try pick(rest, at: joined.requiredInvitations, in: joined)
      isPicking = rest.isEmpty
    case "/accept", "/decline":
      try joined.requiredInvitations.answer(
        rest.isEmpty ? nil : Int(rest) ?? 0, accepting: command == "/accept"
      ) { self.show(UserError($0), in: joined) }
    case "/bans":
      try await joined.session.perform(ModerationRequest(.list), tell: tell)
    case "/kick", "/ban", "/unban", "/mute", "/unmute", "/move", "/forget":
      try await joined.session.performAndShow(
        act(command.dropFirst(), on: rest, in: joined), tell: tell)
    case "/info":
      guard let (key, value) = rest.keyAndValue else {
        throw Failure(.invalid, "use /info KEY=VALUE")
      }
      var changed = info
      changed[key] = value.isEmpty ? nil : value
      try joined.peer.setInfo(changed)
      info = changed
      screen.print(dim("· your info is updated"))
    case _ where command.hasPrefix("/") && !command.hasPrefix("//"):
      throw Failure(.invalid, "see /help for the commands; start with // to send a slash")
    default:
      try await say(
        line.hasPrefix("//") ? String(line.dropFirst()) : line, to: .session, label: "", in: joined)
    }
  }

  private func act(_ name: Substring, on text: String, in joined: JoinedPeer) async throws
    -> ModerationRequest
  {
    var words = text.split(separator: " ")
    let mesh = name == "move" ? words.popLast() ?? "" : ""
    guard let action = ModerationRequest.Action.allCases.first(where: { "\($0)" == name }),
      !words.isEmpty
    else { throw Failure(.invalid, "see /help for what /\(name) takes") }
    guard action == .forget else {
      let target = try await joined.session.target(words.joined(separator: " "), of: action)
      return ModerationRequest(action, target, mesh: String(mesh))
    }
    guard let id = transcript.withLock({ $0.latest(with: text) }) else {
      throw Failure(.invalid, "no recent message or file has \(text.quoted) in it")
    }
    return ModerationRequest(.forget, id)
  }

  private func say(_ text: String, to scope: Session.Scope, label: String, in joined: JoinedPeer)
    async throws
  {
    try await joined.session.send(text, topic: topic, to: scope)
    screen.print("\(screen.styled("you", "1"))\(dim(label)): \(text.printable)")
  }

  /// Invites the one that is meant, or else lists them all.
  private func pick(_ choice: String, at invitations: InvitationHandler, in joined: JoinedPeer)
    throws
  {
    let named = invitations.nearby.filter { $0.name == choice }
    let numbered = listed.withLock {
      $0.enumerated().first { "\($0.offset + 1)" == choice }?.element
    }
    if let member = numbered ?? (named.count == 1 ? named[0] : nil) {
      return try invitations.invite(member.id, context: "")
    }
    let (nearby, inside) = (invitations.nearby, Set(joined.session.roster.map(\.id)))
    listed.withLock { $0 = nearby }
    let rows = nearby.enumerated().map { index, member in
      [
        "\(index + 1)", member.name.printable, inside.contains(member.id) ? "connected" : "",
        member.info.listed.printable,
      ]
    }
    screen.print(
      rows.isEmpty
        ? dim("Nobody is nearby.") : table(rows) + dim("\nType a number to invite that peer."))
  }

  /// Names may have spaces, so the longest that the line starts with is taken.
  private func addressee(in line: String, of joined: JoinedPeer) throws -> (Member, text: String) {
    let word = line.prefix { $0 != " " }
    let matches = joined.session.roster.compactMap { member -> (member: Member, length: Int)? in
      let shown = name(of: member, in: joined)
      if line.hasPrefix(shown + " ") { return (member, shown.count) }
      return word.count >= 4 && member.id.description.hasPrefix(word) ? (member, word.count) : nil
    }
    guard let best = matches.max(by: { $0.length < $1.length }), line.count > best.length + 1,
      matches.allSatisfy({ $0.length < best.length || $0.member.id == best.member.id })
    else { throw Failure(.unknownPeer, "use /to NAME TEXT, with a name as /who shows it") }
    return (best.member, String(line.dropFirst(best.length + 1)))
  }

  private func who(in joined: JoinedPeer) -> String {
    let home = "\(joined.session.service)/\(joined.session.name)"
    var meshes = ["\(home)/\(joined.session.mesh)": ["you"]]
    for member in joined.session.roster {
      meshes["\(member.home)/\(member.mesh ?? "(no seat)")", default: []].append(
        badge(of: member) + coloured(name(of: member, in: joined), member.id)
          + (member.isAway ? " (away)" : "")
          + member.details(for: joined))
    }
    return meshes.sorted { $0.key < $1.key }
      .map { "\(dim($0.key))\n  \($0.value.joined(separator: "\n  "))" }.joined(separator: "\n")
  }

  /// Adds the start of the ID where the name alone would not tell who it is.
  private func name(of member: any Named, in joined: JoinedPeer) -> String {
    let isShared =
      member.name == "you"
      || joined.session.roster.contains { $0.name == member.name && $0.id != member.id }
    return member.name.printable + (isShared ? "#\(member.id.description.prefix(4))" : "")
  }

  /// It comes before the name, so no name can imitate it.
  private func badge(of member: any Named) -> String {
    member.standing.map { dim("[\($0)] ") } ?? ""
  }

  private func coloured(_ text: String, _ id: PeerID) -> String {
    screen.styled(text, "1;\(32 + id.description.utf8.reduce(0) { $0 + Int($1) } % 5)")
  }

  private func dim(_ text: String) -> String { screen.styled(text, "2") }
}
