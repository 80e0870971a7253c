package enum LogLevel: String, CaseIterable, Sendable {
  case debug, info, warning, error

  /// As syslog has it, so lower is graver.
  package var priority: Int {
    switch self {
    case .debug: 7
    case .info: 6
    case .warning: 4
    case .error: 3
    }
  }
}

package struct LogEntry: Sendable {
  package enum Kind: String, CaseIterable, Sendable {
    case relay, config, roster, link, stuck, refusal, discovery, connection, store, moderation
  }

  package let level: LogLevel
  package let kind: Kind
  /// One line, with peers' text escaped.
  package let message: String

  package init(_ level: LogLevel, _ kind: Kind, _ message: String) {
    self.level = level
    self.kind = kind
    self.message = message
  }
}
