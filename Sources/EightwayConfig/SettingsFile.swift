import EightwayPlatform
import EightwayWire

package enum SettingsFile {
  private static let sizeLimit = 1 << 20
  private static let mistakesShown = 20

  /// Gives `body` the whole of a YAML file, and throws the mistakes that it notes. Returns the
  /// warnings, in the same form.
  @discardableResult
  package static func read(_ path: String, _ body: (Setting) -> Void) throws(Config.Invalid)
    -> [String]
  {
    let bytes: [UInt8]
    do { bytes = try FileSystem.bytes(at: path, limit: sizeLimit) } catch {
      throw Config.Invalid(lines: ["\(path.printable):1: \(error.message)"])
    }
    let mistakes = Setting.Mistakes()
    do {
      let root = try parse(bytes)
      body(Setting(root, path: "", line: root.line, mistakes: mistakes))
    } catch { mistakes.all.append(error) }
    func lines(_ list: [Mistake]) -> [String] {
      var seen: Set<String> = []
      return list.sorted { $0.line < $1.line }.filter { seen.insert("\($0)").inserted }
        .prefix(mistakesShown).map {
          "\(path.printable):\($0.line): \(SharedKey.redacting($0.message))"
        }
    }
    guard !mistakes.all.isEmpty else { return lines(mistakes.warnings) }
    throw Config.Invalid(lines: lines(mistakes.all) + lines(mistakes.warnings))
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
}
