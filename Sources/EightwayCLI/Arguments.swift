import EightwayWire

struct UsageError: Error {
  let message: String

  init(_ message: String) { self.message = message }
}

/// The words after a command's name, checked against what it takes.
struct Arguments {
  private(set) var operand = ""
  private(set) var further: [String] = []
  private(set) var wantsHelp = false
  private var values: [String: [String]] = [:]

  init(_ words: [String], for command: Command) throws(UsageError) {
    wantsHelp = words.prefix { $0 != "--" }.contains { $0 == "--help" || $0 == "-h" }
    guard !wantsHelp else { return }
    var operands: [String] = []
    var rest = words[...]
    while let word = rest.popFirst() {
      if word == "--" {
        operands += rest
        break
      }
      if word.hasPrefix("-") {
        try take(word, from: &rest, options: command.options)
        while let name = command.takesRestAs, word == "--" + name, !operands.isEmpty,
          rest.first?.hasPrefix("-") == false
        {
          values[name]?.append(rest.removeFirst().repaired)
        }
      } else {
        operands.append(word)
      }
    }
    if let name = command.operand, command.needsOperand || !operands.isEmpty {
      guard !operands.isEmpty else { throw UsageError("\(name) is missing") }
      operand = Self.read(operands.removeFirst(), as: name)
    }
    if let name = command.further {
      guard !operands.isEmpty else { throw UsageError("\(name) is missing") }
      further = exchange(&operands, with: [])
    }
    if let extra = operands.first { throw UsageError("\(extra.quoted) was not expected") }
  }

  subscript(name: String) -> String? { values[name]?.first }

  func all(_ name: String) -> [String] { values[name] ?? [] }

  func has(_ name: String) -> Bool { values[name] != nil }

  private mutating func take(
    _ word: String, from rest: inout ArraySlice<String>, options: [Command.Option]
  ) throws(UsageError) {
    let flag = word.keyAndValue?.key ?? word
    guard let option = options.first(where: { "--\($0.name)" == flag }) else {
      let nearest = flag.nearest(in: options.map { "--\($0.name)" }).map { "; did you mean \($0)?" }
      throw UsageError("\(flag.quoted) is not an option\(nearest ?? "")")
    }
    guard option.repeats || !has(option.name) else { throw UsageError("\(flag) is given twice") }
    var value = word.keyAndValue?.value
    if let name = option.value {
      if value == nil, rest.first?.hasPrefix("--") == false { value = rest.popFirst() }
      guard value != nil else { throw UsageError("\(flag) needs a value: \(name)") }
    } else if value != nil {
      throw UsageError("\(flag) takes no value")
    }
    values[option.name, default: []].append(Self.read(value ?? "", as: option.value))
  }

  /// Only a path keeps the bytes that are not text.
  private static func read(_ word: String, as name: String?) -> String {
    name?.hasPrefix("FILE") == true || name == "DIR" ? word : word.repaired
  }
}
