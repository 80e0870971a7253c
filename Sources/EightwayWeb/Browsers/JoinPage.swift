import EightwayPlatform

enum JoinPage {
  static func file(at path: String) -> HTTPResponse {
    let root = System.environment("EIGHTWAY_WEB_ROOT") ?? "."
    let name = path == "/" ? "/index.html" : path
    let file =
      name.hasPrefix("/eightway/")
      ? "/clients/js/src/" + name.dropFirst(10) : "/Sources/EightwayWeb/Join" + name
    guard let bytes = try? TextFile.bytes(at: root + file, limit: 1 << 20) else {
      return HTTPResponse(404, "There is no such page.")
    }
    let type = name.hasSuffix(".js") ? "javascript" : name.hasSuffix(".css") ? "css" : "html"
    return HTTPResponse(type: "text/\(type); charset=utf-8", body: bytes)
  }
}
