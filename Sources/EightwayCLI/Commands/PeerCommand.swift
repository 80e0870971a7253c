import EightwayClient
import EightwayConfig
import EightwayPlatform
import EightwayWire
import Glibc

extension Command {
  static let peer = Command(
    name: "peer",
    operand: "SERVICE[/SESSION[/MESH]]",
    summary: "Join a session: a chat, a pipe, or JSON lines",
    details: """
      Joins a session (lobby, unless one is named). On a terminal it is a chat. In a pipe, each
      line read is a message and each message received is a line. With --json, lines are objects:

        in   {"text": "hi", "topic": "chat", "to": "session" | "mesh" | [ID], "reliable": true}
        in   {"text": "blue", "topic": "board", "key": "colour"}   {"share": "notes.pdf"}
        in   {"info": {"stage": "egg"}}
        out  {"event": "joined" | "peer" | "left" | "message" | "gap" | "undelivered" | ...}

      At the end of its input it waits until everything has arrived, leaves, and exits with 0,
      or with 1 if it was refused or anything was not delivered.
      """,
    options: .joining + [
      Option(name: "topic", value: "TOPIC", help: "The topic of what is sent (default: chat)"),
      Option(
        name: "wait-for", value: "COUNT", help: "Read no input until this many others are here"),
      Option(name: "stay", help: "Keep listening after the end of the input"),
      Option(name: "json", help: "Read and write JSON lines"),
      Option(name: "history", help: "Show all that the box keeps, and then follow it"),
      Option(name: "last", value: "COUNT", help: "With --history, start this many messages back"),
      Option(
        name: "cursor", value: "FILE", help: "With --history, go on from this file, and update it"),
      Option(
        name: "private", help: "Join no session by name: see who is nearby, invite, and be invited"),
      Option(name: "accept", help: "With --private, accept every invitation"),
      Option(
        name: "receive-dir", value: "DIR",
        help: "Save the files that peers send or share here (default: decline them)"),
      Option(
        name: "max-file-size", value: "BYTES",
        help: "Decline larger files, like 500MB (default: no limit)"),
    ],
    examples: [
      "eightway peer chat-app --name Mina --info stage=egg",
      "eightway peer school/maths --history --receive-dir inbox",
      "eightway peer chat-app --private --receive-dir inbox",
      "eightway peer chat-app/notes --relay 192.168.1.5:7808 --wait-for 1 < notes.txt",
    ]
  ) { arguments in
    let topic = arguments["topic"] ?? "chat"
    guard let awaitedPeers = Int(arguments["wait-for"] ?? "0"), awaitedPeers >= 0 else {
      throw UsageError("--wait-for needs a number of peers")
    }
    try arguments.checkJoining()
    guard arguments.has("private") ? !arguments.operand.contains("/") : !arguments.has("accept")
    else {
      throw UsageError("--private takes a service with no session, and --accept needs --private")
    }
    guard let largest = arguments["max-file-size"].map(Spelling.bytes) ?? .max else {
      throw UsageError("--max-file-size needs a size, like 500MB")
    }
    let (wantsHistory, last) = (arguments.has("history"), arguments["last"].map { Int($0) ?? -1 })
    guard wantsHistory ? !arguments.has("private") : last == nil && !arguments.has("cursor") else {
      throw UsageError("--last and --cursor need --history, and a private session has none")
    }
    guard (0...Limits.queryLast).contains(last ?? 0) else {
      throw UsageError("--last needs a number of messages, up to \(Limits.queryLast)")
    }
    let frontend: any Frontend =
      if arguments.has("json") {
        JSONFrontend(topic: topic)
      } else if isatty(STDIN_FILENO) == 1, isatty(STDOUT_FILENO) == 1 {
        ChatFrontend(topic: topic)
      } else {
        LineFrontend(topic: topic)
      }
    return await PeerRunner(
      frontend: frontend, awaitedPeers: awaitedPeers, stays: arguments.has("stay")
    ).run {
      _ = try Topic(topic)
      try arguments["receive-dir"].map(FileSystem.createFolder)
      let (peer, options, path) = try (arguments.peer, arguments.joinOptions, arguments.operand)
      let isPrivate = arguments.has("private")
      let cursorFile = try arguments["cursor"].map(CursorFile.init)
      let session =
        try await isPrivate
        ? peer.startSession(in: path, options: options) : peer.join(path, options: options)
      return JoinedPeer(
        peer: peer, session: session, info: try arguments.info ?? [:],
        invitations: isPrivate
          ? try await InvitationHandler(
            of: peer, to: session, options: options, isOpen: arguments.has("accept"))
          : nil,
        transfers: FileTransfers(folder: arguments["receive-dir"], largest: largest),
        history: wantsHistory || frontend.isInteractive && !isPrivate
          ? try HistoryFollower(
            of: session, isRequested: wantsHistory, last: wantsHistory ? last : 20,
            cursorFile: cursorFile)
          : nil)
    }
  }
}
