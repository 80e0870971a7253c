import EightwayWire

/// One line of what `eightway doctor` prints.
struct Finding: Sendable {
  enum Level: String {
    case ok, note
    case problem = "PROBLEM"
  }

  let level: Level
  let subject: String
  let text: String
  /// Nil where the text has it.
  var cure: String?

  static func ok(_ subject: String, _ text: String) -> Finding {
    Finding(level: .ok, subject: subject, text: text)
  }

  static func note(_ subject: String, _ text: String, cure: String? = nil) -> Finding {
    Finding(level: .note, subject: subject, text: text, cure: cure)
  }

  static func problem(_ subject: String, _ text: String, cure: String? = nil) -> Finding {
    Finding(level: .problem, subject: subject, text: text, cure: cure)
  }
}

extension [Finding] {
  var report: String {
    let rows = flatMap { finding in
      [[finding.level.rawValue, finding.subject, finding.text.printable]]
        + (finding.cure.map { [["", "", "cure: " + $0.printable]] } ?? [])
    }
    let problems = count { $0.level == .problem }
    return table(rows) + "\n\n"
      + (problems == 0 ? "No problems." : "\(problems) problem\(problems == 1 ? "" : "s").")
  }
}
