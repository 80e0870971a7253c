package struct LogSettings: Sendable {
  package enum Format: String, Sendable {
    case text, json
  }

  /// The least grave that is written.
  package var level = LogLevel.info
  package var format = Format.text

  package init() {}
}
