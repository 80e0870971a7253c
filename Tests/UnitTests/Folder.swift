import Foundation

/// A temporary folder that goes when the test does.
final class Folder: Sendable {
  let path = NSTemporaryDirectory() + "eightway-\(UUID())"

  init() {
    try! FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true)
  }

  deinit { try? FileManager.default.removeItem(atPath: path) }

  @discardableResult
  func write(_ bytes: some Sequence<UInt8>, to name: String) throws -> String {
    try Data(bytes).write(to: URL(filePath: "\(path)/\(name)"))
    return "\(path)/\(name)"
  }
}

let repository = URL(filePath: #filePath).appending(path: "../../..").standardized.path
