import EightwayPlatform
import EightwayRelay
import EightwayWire
import FoundationEssentials

extension HTTPRequest {
  /// Why this may not see the relay's status, if it may not.
  func refusal(token: AdminToken?) -> HTTPResponse? {
    guard let token else {
      // A web page can point a name of its own at 127.0.0.1, but cannot hide that it used it.
      let isLocal = host.flatMap { try? Address(dialling: $0.lowercased()) }.map {
        $0.isLoopback || $0.host == "localhost"
      }
      return isLocal == true
        ? nil
        : HTTPResponse(
          403,
          "The Host header must be localhost or a loopback address, unless admin.token_file is set."
        )
    }
    guard secret?.matchesSecret(Array(token.revealed.utf8)) != true else { return nil }
    var response = HTTPResponse(
      401, "Give the admin token as a Bearer token, or as the password with any user name.")
    response.headers = [("www-authenticate", #"Basic realm="Eightway""#)]
    return response
  }

  private var secret: [UInt8]? {
    guard let words = authorization?.split(separator: " "), words.count == 2 else { return nil }
    switch words[0].lowercased() {
    case "bearer": return Array(words[1].utf8)
    case "basic":
      return Data(base64Encoded: String(words[1])).map {
        Array($0.drop { $0 != UInt8(ascii: ":") }.dropFirst())
      }
    default: return nil
    }
  }
}
