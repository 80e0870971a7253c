import EightwayPlatform
import EightwayWire

/// A GET or a HEAD, with the few parts that matter here.
struct HTTPRequest: Sendable {
  /// Decoded, like the query.
  var path: String
  /// Each as `name=value`.
  var query: [String] = []
  var host: String?
  var authorization: String?
  var origin: String?
  var range: String?
  var ifRange: String?
  var ifNoneMatch: String?
  var remote = Address(host: "", port: 0)
  /// The address of this machine that it came to.
  var localHost = ""
  var isHead = false
  var isOverTLS = false
  var hasBody = false
  /// It has a header that browsers send only for a WebSocket.
  var hasSocketKey = false

  /// With its question mark, and encoded again.
  var queryText: String {
    query.isEmpty ? "" : "?" + query.map { $0.percentEncoded(keeping: "=") }.joined(separator: "&")
  }
}

struct HTTPResponse: Sendable {
  private static let types = [
    "html": "text/html; charset=utf-8", "htm": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8", "mjs": "text/javascript; charset=utf-8",
    "css": "text/css; charset=utf-8", "txt": "text/plain; charset=utf-8",
    "csv": "text/csv; charset=utf-8", "vtt": "text/vtt", "json": "application/json",
    "map": "application/json", "webmanifest": "application/manifest+json", "xml": "application/xml",
    "wasm": "application/wasm", "pdf": "application/pdf", "svg": "image/svg+xml",
    "png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif",
    "webp": "image/webp", "avif": "image/avif", "ico": "image/x-icon", "woff": "font/woff",
    "woff2": "font/woff2", "ttf": "font/ttf", "otf": "font/otf", "mp3": "audio/mpeg",
    "m4a": "audio/mp4", "ogg": "audio/ogg", "wav": "audio/wav", "mp4": "video/mp4",
    "webm": "video/webm", "crt": "application/x-x509-ca-cert",
  ]

  var status = 200
  var type = "text/plain; charset=utf-8"
  var headers: [(name: String, value: String)] = []
  var body: [UInt8]
  /// In place of `body`.
  var file: FileBody?

  init(_ status: Int, _ sentence: String) {
    self.status = status
    body = Array("\(sentence)\n".utf8)
  }

  /// A file that is built into the program, such as `Join/index.html`.
  init?(embedded name: String) {
    guard let text = embeddedFiles[name] else { return nil }
    self.init(type: Self.type(of: name), body: text.utf8)
  }

  init(type: String, body: some Sequence<UInt8>) {
    self.type = type
    self.body = Array(body)
  }

  /// Not a permanent one, which browsers would remember after the config has changed.
  init(redirectingTo location: String) {
    self.init(307, "This is at \(location)")
    headers = [("location", location)]
  }

  var length: Int { file?.range.count ?? body.count }

  static func type(of name: String) -> String {
    name.split(separator: ".").last.flatMap { types[$0.lowercased()] } ?? "application/octet-stream"
  }
}
