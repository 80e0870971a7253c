/// A subcommand. Its help and its parsing both come from this, so they cannot disagree.
struct Command: Sendable {
  struct Option {
    let name: String
    /// What its value is called, or nil for a switch.
    var value: String?
    var repeats = false
    let help: String
  }

  let name: String
  /// What its one positional argument is called, if it takes one.
  var operand: String?
  var needsOperand = true
  /// What the one or more arguments after that are called, if it takes any.
  var further: String?
  let summary: String
  let details: String
  var options: [Option] = []
  let examples: [String]
  /// The option whose value may be several words, as in `--session a b`.
  var takesRestAs: String?
  let run: @Sendable (Arguments) async throws -> Int32

  var help: String {
    let usage = [
      "eightway", name, needsOperand ? operand : operand.map { "[\($0)]" },
      further.map { $0.contains(" ") ? $0 : "\($0)..." }, options.isEmpty ? nil : "[OPTIONS]",
    ].compactMap { $0 }
    let rows = options.map { ("--\($0.name) \($0.value ?? "")", $0.help) }
    return [
      "Usage: " + usage.joined(separator: " "),
      details,
      options.isEmpty ? nil : "Options:\n" + table(rows),
      "Example\(examples.count > 1 ? "s" : ""):\n  " + examples.joined(separator: "\n  "),
    ].compactMap { $0 }.joined(separator: "\n\n")
  }
}
