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

  package var relay = RelaySettings()
  /// Where the relay keeps its key.
  package var stateFolder = Self.defaultStateFolder
  /// The operator's own, if the relay is not to make one.
  package var certificate: (any Certificate)?

  /// Nil if it is turned off.
  package var admin: AdminSettings? = AdminSettings()
  package var web: WebSettings?
  package var log = LogSettings()
  /// What is valid, but probably not meant, as `FILE:LINE: warning: cause`.
  package var warnings: [String] = []

  /// What a relay does with no file.
  package init() {}

  package init(file path: String, platform: any Platform) throws(Invalid) {
    let reader = ConfigReader(file: path, platform: platform)
    var config = Config()
    let warnings = try SettingsFile.read(path) { config = reader.read($0) }
    self = config
    self.warnings = warnings
  }

  private static var defaultStateFolder: String {
    System.environment("STATE_DIRECTORY")
      ?? System.environment("XDG_STATE_HOME").map { $0 + "/eightway" }
      ?? System.environment("HOME").map { $0 + "/.local/state/eightway" } ?? "/var/lib/eightway"
  }
}
