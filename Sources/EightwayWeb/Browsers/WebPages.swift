import EightwayPlatform
import EightwayRelay
import EightwayWire

/// What the web listener has at each path.
enum WebPages {
  private static let joinPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self' wss: ws:; img-src 'self' data: blob:; "
    + "worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

  static func response(to request: HTTPRequest, under settings: WebSettings) async -> HTTPResponse {
    guard request.isOverTLS || !settings.isSecure else { return redirect(request) }
    // The JavaScript client asks here whether the relay is back, and `doctor` what name came.
    guard request.path != "/ws" else {
      return HTTPResponse(200, "This is for WebSockets to \(request.host ?? "")")
    }
    guard request.path != "/app" else {
      return HTTPResponse(redirectingTo: "app/" + request.queryText)
    }
    guard let path = request.path.after("/app/") else {
      let page = "Join" + (request.path == "/" ? "/index.html" : request.path)
      var response =
        module(at: request.path.after("/") ?? "") ?? HTTPResponse(embedded: page)
        ?? HTTPResponse(404, "There is no such page.")
      response.headers.append(("content-security-policy", joinPolicy))
      return response
    }
    guard let root = settings.root else {
      return HTTPResponse(404, "This relay serves no app. Set web.root in its config.")
    }
    if let module = module(at: path) { return module }
    var response = await AppFolder(root: root).response(to: request, for: path)
    response.headers.append(("content-security-policy", "frame-ancestors 'self'"))
    return response
  }

  private static func module(at path: String) -> HTTPResponse? {
    path.after("eightway/").flatMap { HTTPResponse(embedded: "src/" + $0) }
  }

  /// To the same port, which takes both. A browser keeps the link's fragment.
  private static func redirect(_ request: HTTPRequest) -> HTTPResponse {
    guard let host = try? Address(dialling: request.host ?? "", defaultPort: 80) else {
      return HTTPResponse(400, "This port needs https.")
    }
    let path = request.path.percentEncoded(keeping: "/")
    return HTTPResponse(redirectingTo: "https://\(host)\(path)\(request.queryText)")
  }
}

extension String {
  /// By bytes, since an accent would otherwise join the slash before it.
  fileprivate func after(_ prefix: String) -> String? {
    utf8.starts(with: prefix.utf8)
      ? String(decoding: utf8.dropFirst(prefix.utf8.count), as: UTF8.self) : nil
  }
}
