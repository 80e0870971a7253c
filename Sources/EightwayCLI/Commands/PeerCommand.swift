import EightwayClient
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
        in   {"info": {"stage": "egg"}}
        out  {"event": "joined" | "peer" | "left" | "message" | "gap" | "undelivered" | ...}

      At the end of its input it waits until everything has arrived, leaves, and exits with 0,
      or with 1 if it was refused or anything was not delivered.
      """,
    options: [
      Option(
        name: "relay", value: "HOST:PORT", repeats: true,
        help: "Use this relay instead of finding one; repeat for failover"),
      Option(name: "name", value: "NAME", help: "What others see (default: this host's name)"),
      Option(
        name: "info", value: "KEY=VALUE", repeats: true, help: "State this info; may be repeated"),
      Option(name: "key-file", value: "FILE", help: "The key of a closed service"),
      Option(name: "identity", value: "FILE", help: "Keep the same ID from run to run"),
      Option(
        name: "relay-id", value: "ID", repeats: true, help: "Trust only this relay; may be repeated"
      ),
      Option(name: "topic", value: "TOPIC", help: "The topic of what is sent (default: chat)"),
      Option(
        name: "wait-for", value: "COUNT", help: "Read no input until this many others are here"),
      Option(name: "stay", help: "Keep listening after the end of the input"),
      Option(name: "json", help: "Read and write JSON lines"),
      Option(name: "advertise", help: "Publish name and info by DNS-SD, even with a key"),
      Option(name: "no-advertise", help: "Publish nothing by DNS-SD"),
      Option(name: "no-host", help: "Never host a relay (this version never does)"),
    ],
    examples: [
      "eightway peer chat-app --name Mina --info stage=egg",
      "eightway peer chat-app/notes --relay 192.168.1.5:7808 --wait-for 1 < notes.txt",
    ]
  ) { arguments in
    let topic = arguments["topic"] ?? "chat"
    guard let company = Int(arguments["wait-for"] ?? "0"), company >= 0 else {
      throw UsageError("--wait-for needs a number of peers")
    }
    let (info, advertises) = try (arguments.info, arguments.advertises)
    let front: any Front =
      if arguments.has("json") {
        JSONFront(topic: topic)
      } else if isatty(STDIN_FILENO) == 1, isatty(STDOUT_FILENO) == 1 {
        ChatFront(topic: topic)
      } else {
        LineFront(topic: topic)
      }
    return await Conversation(front: front, company: company, stays: arguments.has("stay")).run {
      _ = try Topic(topic)
      let peer = Peer(
        name: arguments["name"] ?? DisplayName(shortening: System.hostName).text, info: info,
        identity: try arguments["identity"].map(Identity.init(file:)) ?? Identity())
      let options = JoinOptions(
        relays: arguments.all("relay"), key: try arguments["key-file"].map(ServiceKey.init(file:)),
        relayIDs: arguments.all("relay-id"), advertises: advertises)
      let session = try await peer.join(arguments.operand, options: options)
      return Seat(peer: peer, session: session, info: info ?? [:])
    }
  }
}

extension Arguments {
  fileprivate var info: [String: String]? {
    get throws(UsageError) {
      guard has("info") else { return nil }
      var info: [String: String] = [:]
      for pair in all("info") {
        guard let (key, value) = pair.keyAndValue else {
          throw UsageError("--info takes KEY=VALUE, not \(pair.quoted)")
        }
        guard info.updateValue(value, forKey: key) == nil else {
          throw UsageError("--info gives \(key.quoted) twice")
        }
      }
      return info
    }
  }

  fileprivate var advertises: Bool? {
    get throws(UsageError) {
      guard !has("advertise") || !has("no-advertise") else {
        throw UsageError("--advertise and --no-advertise contradict each other")
      }
      return has("advertise") ? true : has("no-advertise") ? false : nil
    }
  }
}

extension StringProtocol {
  var keyAndValue: (key: String, value: String)? {
    let parts = unicodeScalars.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
      .map { String(String.UnicodeScalarView($0)) }
    return parts.count == 2 ? (parts[0], parts[1]) : nil
  }
}
