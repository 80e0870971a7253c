import EightwayPlatform
import EightwayWire

/// Where a relay shows its status, and to whom.
package struct AdminSettings: Sendable {
  package static let defaultAddress = Address(host: "127.0.0.1", port: 7809)

  /// Nil is the default address, which a second relay on the same host may find taken.
  package var listen: Address?
  package var token: AdminToken?

  package init() {}

  package var address: Address { listen ?? Self.defaultAddress }
}

/// The secret that opens an admin listener. It never shows itself when printed or reflected.
package struct AdminToken: Sendable, CustomStringConvertible, CustomReflectable {
  package let revealed: String

  package init(file path: String) throws(Failure) {
    let words = try TextFile.text(at: path, limit: 4096).split(whereSeparator: \.isWhitespace)
    guard words.count == 1, (16...512).contains(words[0].utf8.count),
      words[0].utf8.allSatisfy({ (0x21...0x7E).contains($0) })
    else {
      throw Failure(
        .invalid,
        "\(path.printable) is not a token, which is one word of 16 to 512 ASCII characters; "
          + "make one with `eightway keygen`")
    }
    revealed = String(words[0])
  }

  package var description: String { "(token)" }
  package var customMirror: Mirror { Mirror(self, children: []) }
}
