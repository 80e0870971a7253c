import EightwayClient
import EightwayWire

/// An error as the user is told of it.
struct UserError {
  var reason: String
  var message: String

  init(_ error: any Error) {
    reason =
      (error as? EightwayError)?.reason.rawValue
      ?? ((error as? Failure)?.reason ?? .invalid).description
    message = String(describing: error)
    if error is CancellationError { (reason, message) = ("cancelled", "it was cancelled") }
  }
}

extension Error {
  /// Whether the session is still fit for the next message.
  var isAboutOneMessage: Bool {
    guard let error = self as? EightwayError else { return self is Failure }
    return [.invalid, .tooLarge, .unknownPeer, .notKept, .forbidden].contains(error.reason)
  }
}
