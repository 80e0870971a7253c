import Foundation
import PackagePlugin

/// Puts the pages and the JavaScript client into the program, as the dictionary `embeddedFiles`.
@main
struct EmbedPages: BuildToolPlugin {
  func createBuildCommands(context: PluginContext, target: any Target) throws -> [Command] {
    let root = context.package.directoryURL
    let files = try ["Sources/EightwayWeb/Page", "Sources/EightwayWeb/Join", "clients/js/src"]
      .flatMap { folder in
        try FileManager.default.contentsOfDirectory(atPath: root.appending(path: folder).path)
          .sorted()
          .filter { $0.hasSuffix(".js") || $0.hasSuffix(".css") || $0.hasSuffix(".html") }.map {
            root.appending(path: "\(folder)/\($0)")
          }
      }
    let output = context.pluginWorkDirectoryURL.appending(path: "EmbeddedFiles.swift")
    let script = root.appending(path: "scripts/embed-files")
    return [
      .buildCommand(
        displayName: "Embedding the pages", executable: script,
        arguments: [output.path] + files.map(\.path), inputFiles: files + [script],
        outputFiles: [output])
    ]
  }
}
