import EightwayPlatform
import EightwayRelay
import EightwayWire

/// What a config file says, checked, with its key files read.
package struct Config: Sendable {
  /// Everything that is wrong with a file, as `FILE:LINE: cause`.
  package struct Invalid: Error, CustomStringConvertible {
    package let lines: [String]
    package var description: String { lines.joined(separator: "\n") }
  }

  private static let sizeLimit = 1 << 20
  private static let mistakesShown = 20

  package var relay = RelaySettings()
  /// Where the relay keeps its key.
  package var stateFolder = Self.defaultStateFolder
  /// The operator's own, if the relay is not to make one.
  package var certificate: (any Certificate)?

  /// Nil if it is turned off.
  package var admin: AdminSettings? = AdminSettings()
  package var log = LogSettings()

  /// What a relay does with no file.
  package init() {}

  package init(file path: String, platform: any Platform) throws(Invalid) {
    let bytes: [UInt8]
    do {
      bytes = try TextFile.bytes(at: path, limit: Self.sizeLimit)
    } catch {
      throw Invalid(lines: ["\(path.printable):1: \(error.message)"])
    }
    let mistakes = Setting.Mistakes()
    do {
      let root = try Self.parse(bytes)
      let folder = path.pathParts.dropLast().map { $0 + "/" }.joined()
      self = ConfigReader(folder: folder, platform: platform)
        .read(Setting(root, path: "", line: root.line, mistakes: mistakes))
    } catch {
      mistakes.all.append(error)
    }
    guard !mistakes.all.isEmpty else { return }
    throw Invalid(
      lines: mistakes.all.sorted { $0.line < $1.line }.prefix(Self.mistakesShown).map {
        "\(path.printable):\($0.line): \(SharedKey.redacting($0.message))"
      })
  }

  private static func parse(_ bytes: [UInt8]) throws(Mistake) -> YAMLNode {
    let text: String
    do {
      text = try TextFile.decode(bytes)
    } catch {
      throw Mistake(
        line: error.line, message: "this is not UTF-8 or UTF-16; save the file as UTF-8")
    }
    // A file that was cut short must not start a relay that is open to all.
    guard let root = try YAMLParser.parse(text) else {
      throw Mistake(line: 1, message: "the file has no settings")
    }
    return root
  }

  private static var defaultStateFolder: String {
    System.environment("STATE_DIRECTORY")
      ?? System.environment("XDG_STATE_HOME").map { $0 + "/eightway" }
      ?? System.environment("HOME").map { $0 + "/.local/state/eightway" } ?? "/var/lib/eightway"
  }
}
