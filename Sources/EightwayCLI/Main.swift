import EightwayWire
import Glibc

@main
enum Main {
  static let commands: [Command] = [
    .serve, .peer, .send, .invite, .pass, .moderate, .status, .doctor, .discover, .bench, .check,
    .keygen,
    .id, .certificate,
  ]

  static func main() async {
    // A closed pipe is then an error from `write`, and the peer can still leave its session.
    signal(SIGPIPE, SIG_IGN)
    let words = (0..<Int(CommandLine.argc)).compactMap { CommandLine.unsafeArgv[$0] }
    var status = await run(words.dropFirst().map { String(path: $0) })
    await Output.standard.finish()
    if status == 0, Output.standard.isBroken {
      Output.errors.print("eightway: cannot write the output")
      status = 1
    }
    await Output.errors.finish()
    exit(status)
  }

  private static func run(_ words: [String]) async -> Int32 {
    let command = commands.first { $0.name == words.first }
    do {
      guard let command else { return try runWithoutCommand(words) }
      let arguments = try Arguments(Array(words.dropFirst()), for: command)
      guard !arguments.wantsHelp else { return show(command.help) }
      return try await command.run(arguments)
    } catch let error as UsageError {
      let name = command.map { "eightway \($0.name)" } ?? "eightway"
      Output.errors.print("\(name): \(SharedKey.redacting(error.message))\nSee `\(name) --help`.")
      return 2
    } catch {
      Output.errors.print("eightway: \(SharedKey.redacting("\(error)"))")
      return 1
    }
  }

  private static func runWithoutCommand(_ words: [String]) throws(UsageError) -> Int32 {
    switch words.first {
    case "--version", "version":
      return show("eightway \(Release.version) (protocol \(Limits.version))")
    case "--help", "-h", "help":
      return show(commands.first { $0.name == words.last }?.help ?? help)
    case let word?:
      let nearest = word.nearest(in: commands.map(\.name)).map { "; did you mean \($0)?" }
      throw UsageError("\(word.quoted) is not a command\(nearest ?? "")")
    case nil:
      Output.errors.print(help)
      return 2
    }
  }

  private static func show(_ text: String) -> Int32 {
    Output.standard.print(text)
    return 0
  }

  private static var help: String {
    """
    Eightway is a relay and mesh router for nearby peers.

    Usage: eightway COMMAND [ARGUMENTS]

    Commands:
    \(table(commands.map { ($0.name, $0.summary) }))

    Example, in three terminals:
      eightway serve
      eightway peer chat-app --relay localhost --name Mina
      eightway peer chat-app --relay localhost --name Jun

    `eightway COMMAND --help` says more, and `eightway --version` gives the version.
    """
  }
}
