import EightwayClient
import EightwayWire

extension Command {
  static let moderate = Command(
    name: "moderate", operand: "SERVICE[/SESSION]", further: "ACTION [NAME|ID]",
    summary: "Kick, ban, mute or move a peer, or remove something kept",
    details: """
      Joins the session with a moderator's pass, does one thing, and leaves. It holds in all the
      sessions of that pass, on every box.

        kick NAME|ID           end its seat; it may join again
        ban, unban NAME|ID     keep it out; the ID may be a pass's
        mute, unmute NAME|ID   let it hear, but not send
        move NAME|ID MESH      seat it in another mesh
        forget MESSAGE_ID      remove a kept message or a shared file
        list                   show the bans and mutes in force

      A ban or a mute is on the peer's pass if that has a name on it. Otherwise it is on the peer's
      ID, which is free to change.
      """,
    options: [Option].joining.filter { !["info", "publish"].contains($0.name) },
    examples: [
      "eightway moderate school/7b ban Jun --key-file park.pass",
      "eightway moderate school/7b list --key-file park.pass",
    ]
  ) { arguments in
    try arguments.checkJoining()
    let (words, actions) = (arguments.further, ModerationRequest.Action.allCases)
    guard let action = words[0] == "bans" ? .list : actions.first(where: { "\($0)" == words[0] })
    else {
      throw UsageError(
        "\(words[0].quoted) is not one of \(actions.map { "\($0)" }.joined(separator: ", "))")
    }
    let count = action == .list ? 0 : action == .move ? 2 : 1
    guard words.count == 1 + count else {
      throw UsageError(
        "\(action) takes \(["nothing more", "one name or ID; quote a name with spaces", "a name or an ID, and a mesh"][count])"
      )
    }
    var options = try arguments.joinOptions
    options.mayHost = false
    do {
      let peer = try arguments.peer
      let session = try await peer.join(arguments.operand, options: options)
      // A peer that reads no events holds up the others.
      Task { for try await _ in session.events {} }
      let outcome = await Task {
        let target = count == 0 ? "" : try await session.target(words[1], of: action)
        try await session.performAndShow(
          ModerationRequest(action, target, mesh: count == 2 ? words[2] : "")
        ) {
          if case .sanction(let sanction) = $0 { Output.standard.print(sanction.sentence) }
        }
      }.result
      await session.leave()
      try outcome.get()
    } catch {
      let error = UserError(error)
      Output.errors.print("eightway: \(error.message) (\(error.reason))")
      return 1
    }
    return 0
  }
}
