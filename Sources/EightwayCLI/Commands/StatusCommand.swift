import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWeb
import EightwayWire

extension Command {
  static let status = Command(
    name: "status",
    summary: "Show a relay's links, meshes and peers",
    details: "Asks a running relay's admin listener what the status page shows, and prints it.",
    options: [
      Option(
        name: "admin", value: "HOST:PORT",
        help: "The admin listener (default: \(AdminSettings.defaultAddress))"),
      Option(name: "token-file", value: "FILE", help: "The listener's token, if it has one"),
      Option(name: "json", help: "Print /status.json as it is"),
    ],
    examples: ["eightway status", "eightway status --admin hall-b.local --token-file admin.token"]
  ) { arguments in
    let standard = AdminSettings.defaultAddress
    let address =
      try arguments["admin"].map { try Address(dialling: $0, defaultPort: standard.port) }
      ?? standard
    let token = try arguments["token-file"].map(AdminToken.init(file:))
    let status: Status
    do throws(Failure) {
      status = try fetchStatus(from: address, token: token)
    } catch {
      throw Failure(error.reason, "no status from \(address): \(error)")
    }
    Output.standard.write {
      $0 += arguments.has("json") ? status.json : Array((status.report + "\n").utf8)
    }
    return 0
  }
}

func fetchStatus(from address: Address, token: AdminToken?) throws(Failure) -> Status {
  let credentials = token.map { "Authorization: Bearer \($0.revealed)\r\n" } ?? ""
  let answer = try BlockingSocket.ask(
    address, "GET /status.json HTTP/1.0\r\nHost: \(address)\r\n\(credentials)\r\n", limit: 256 << 20
  )
  let code = answer.prefix(16).split(separator: UInt8(ascii: " ")).dropFirst().first
  let body = answer.firstRange(of: "\r\n\r\n".utf8).map { answer[$0.upperBound...] } ?? []
  switch code.map({ String(decoding: $0, as: UTF8.self) }) {
  case "401":
    throw Failure(
      .badKey, token == nil ? "it needs a token; use --token-file" : "the token is wrong")
  case "403": throw Failure(.badKey, "it has no token, so ask for it as localhost or 127.0.0.1")
  default:
    guard let status = Status(json: body) else {
      throw Failure(.protocolError, "that is not a relay's admin listener")
    }
    return status
  }
}
