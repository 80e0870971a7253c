/// A GET or a HEAD, with the few parts that matter here.
struct HTTPRequest: Sendable {
  var path: String
  /// Each as `name=value`.
  var query: [String] = []
  var host: String?
  var authorization: String?
  var origin: String?
  /// The address of this machine that it came to.
  var localHost = ""
  var isHead = false
}

struct HTTPResponse: Sendable {
  var status = 200
  var type = "text/plain; charset=utf-8"
  var headers: [(name: String, value: String)] = []
  var body: [UInt8]

  init(_ status: Int, _ sentence: String) {
    self.status = status
    body = Array("\(sentence)\n".utf8)
  }

  /// A file that is built into the program, such as `Join/index.html`.
  init?(embedded name: String) {
    guard let text = embeddedFiles[name] else { return nil }
    let type = name.hasSuffix(".js") ? "javascript" : name.hasSuffix(".css") ? "css" : "html"
    self.init(type: "text/\(type); charset=utf-8", body: text.utf8)
  }

  init(type: String, body: some Sequence<UInt8>) {
    self.type = type
    self.body = Array(body)
  }
}
