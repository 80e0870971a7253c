import EightwayClient
@_exported import Foundation

// swift-format-ignore: AlwaysUseLowerCamelCase
/// The domain of ``MCError``.
public let MCErrorDomain = "MCErrorDomain"

/// An error of a session, an advertiser or a browser.
public struct MCError: CustomNSError, LocalizedError, Hashable, @unchecked Sendable {
  /// The kind of error.
  public enum Code: Int, Sendable {
    /// None of the others. The description says more.
    case unknown
    /// The peer is not connected.
    case notConnected
    /// An argument is malformed or too large.
    case invalidParameter
    /// It cannot be done here.
    case unsupported
    /// There was no answer in time.
    case timedOut
    /// One end cancelled it.
    case cancelled
    /// No relay would serve, or too much is waiting to be sent.
    case unavailable

    /// Lets `case MCError.timedOut` match any error with that code.
    public static func ~= (code: Code, error: any Error) -> Bool {
      (error as? MCError)?.code == code
    }
  }

  /// The kind of error.
  public let code: Code
  /// Has the description under `NSLocalizedDescriptionKey`.
  public let userInfo: [String: Any]

  /// Makes an error.
  public init(_ code: Code, userInfo: [String: Any] = [:]) {
    (self.code, self.userInfo) = (code, userInfo)
  }

  /// ``MCErrorDomain``.
  public static var errorDomain: String { MCErrorDomain }
  /// The raw value of ``code``.
  public var errorCode: Int { code.rawValue }
  /// The same as ``userInfo``.
  public var errorUserInfo: [String: Any] { userInfo }
  /// What happened.
  public var errorDescription: String? {
    userInfo[NSLocalizedDescriptionKey] as? String ?? "\(code)"
  }

  /// ``Code/unknown``.
  public static var unknown: Code { .unknown }
  /// ``Code/notConnected``.
  public static var notConnected: Code { .notConnected }
  /// ``Code/invalidParameter``.
  public static var invalidParameter: Code { .invalidParameter }
  /// ``Code/unsupported``.
  public static var unsupported: Code { .unsupported }
  /// ``Code/timedOut``.
  public static var timedOut: Code { .timedOut }
  /// ``Code/cancelled``.
  public static var cancelled: Code { .cancelled }
  /// ``Code/unavailable``.
  public static var unavailable: Code { .unavailable }

  /// Errors are equal if their codes are.
  public static func == (lhs: MCError, rhs: MCError) -> Bool { lhs.code == rhs.code }
  /// Hashes the code.
  public func hash(into hasher: inout Hasher) { hasher.combine(code) }
}

extension MCError {
  init(_ code: Code, _ description: String) {
    self.init(code, userInfo: [NSLocalizedDescriptionKey: description])
  }

  init(from error: any Error) {
    let code: Code =
      switch (error as? EightwayError)?.reason {
      case .timeout?: .timedOut
      case .cancelled?, .declined?: .cancelled
      case .left?, .unknownPeer?, .refused?, .replaced?, .undelivered?: .notConnected
      case .invalid?, .tooLarge?: .invalidParameter
      case .unreachable?, .busy?, .full?, .badKey?, .unknownService?, .wrongRelay?: .unavailable
      default: error is CancellationError ? .cancelled : .unknown
      }
    self = error as? MCError ?? MCError(code, "\(error)")
  }
}
