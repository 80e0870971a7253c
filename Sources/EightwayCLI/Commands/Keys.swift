import EightwayClient
import EightwayPlatform
import EightwayWire

extension Command {
  static let keygen = Command(
    name: "keygen",
    operand: "FILE",
    summary: "Make a key for a service or for links",
    details: """
      Writes a new random key to FILE, readable by its owner alone. It never overwrites a file.
      Name it as a service's key_file in the relay's config, and give a copy to each peer;
      or as links.key_file, and give a copy to each relay.
      """,
    examples: ["eightway keygen chat.key"]
  ) { arguments in
    var random = SystemRandomNumberGenerator()
    let path = arguments.operand
    guard try FileSystem.create(path, secret: SharedKey(using: &random).revealed + "\n") else {
      throw Failure(.file, "\(path.printable) exists already; choose another name, or remove it")
    }
    Output.standard.print("Wrote a new key to \(path.printable).")
    return 0
  }

  static let id = Command(
    name: "id",
    operand: "FILE",
    summary: "Print an identity's ID",
    details: """
      Prints the ID of the identity in FILE, and makes the file first if there is none. A peer
      started with --identity FILE has that ID. A relay's relay.key gives the relay's ID.
      """,
    examples: ["eightway id mina.pem"]
  ) { arguments in
    Output.standard.print(try Identity(file: arguments.operand).id.description)
    return 0
  }
}
