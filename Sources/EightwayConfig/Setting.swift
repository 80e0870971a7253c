import EightwayPlatform
import EightwayWire

/// One value of a config, with the name that messages call it by. A method that finds a mistake
/// notes it and returns nil, so that one run can report them all.
package struct Setting {
  final class Mistakes {
    var all: [Mistake] = []
    /// What is valid, but probably not meant.
    var warnings: [Mistake] = []
  }

  private let node: YAMLNode
  private let mistakes: Mistakes
  private let line: Int
  /// Such as `services.chat-app.mesh_size`; empty for the whole file.
  let path: String

  init(_ node: YAMLNode, path: String, line: Int, mistakes: Mistakes) {
    self.node = node
    self.path = path
    self.line = line
    self.mistakes = mistakes
  }

  var isSingleValue: Bool { node.text != nil }

  /// `complaint` follows the setting's name.
  func reject(_ complaint: String) {
    mistakes.all.append(
      Mistake(line: line, message: "\(path.isEmpty ? "the file" : path) \(complaint)"))
  }

  func warn(_ remark: String) {
    mistakes.warnings.append(Mistake(line: line, message: "warning: \(path) \(remark)"))
  }

  /// The entries of a mapping whose keys are the user's own.
  func entries() -> [(key: String, value: Setting)]? {
    guard case .mapping(let pairs) = node.content else { return expected("a group of settings") }
    var lines: [String: Int] = [:]
    return pairs.compactMap { key, value in
      let name = key.text ?? ""
      let shown = String(name.unicodeScalars.prefix(80)).printable
      let setting = Setting(
        value, path: path.isEmpty ? shown : "\(path).\(shown)", line: key.line, mistakes: mistakes)
      if name.hasVariable {
        setting.warn("has a variable in its name, which is taken as plain text")
      }
      if key.text == nil {
        mistakes.all.append(
          Mistake(line: key.line, message: "a key here is missing or is not text"))
      } else if let first = lines.updateValue(key.line, forKey: name) {
        setting.reject("is set twice, first on line \(first)")
      } else {
        return (name, setting)
      }
      return nil
    }
  }

  /// The entries of a mapping that may have only `keys`.
  package func fields(_ keys: [String]) -> [String: Setting]? {
    entries()?.reduce(into: [:]) { fields, entry in
      guard !keys.contains(entry.key) else {
        fields[entry.key] = entry.value
        return
      }
      let nearest = entry.key.nearest(in: keys).map { "; did you mean \($0)?" } ?? ""
      entry.value.reject(
        "is not a setting\(nearest) (valid here: \(keys.joined(separator: ", ")))")
    }
  }

  /// The items of a list. One value alone counts as a list of one.
  func items() -> [Setting]? {
    if case .nothing = node.content { return expected("a list") }
    guard case .list(let items) = node.content else {
      if node.text?.contains("://") == false { warnOfSeparators() }
      return [self]
    }
    return items.enumerated().map { index, item in
      Setting(item, path: "\(path)[\(index + 1)]", line: item.line, mistakes: mistakes)
    }
  }

  /// A host to dial, or one that is dialled.
  func address() -> Address? {
    warnOfSeparators()
    return value(Address.init(dialling:)).map(checkingZone)
  }

  func checkingZone(of address: Address) -> Address {
    if address.isLinkLocal, address.host == address.bareHost {
      warn("is a link-local address, which needs its interface, as in [\(address.host)%eth0]")
    }
    return address
  }

  /// Any text is a topic, even one that looks like a variable.
  func topic() -> Topic? {
    let before = mistakes.warnings.count
    defer { mistakes.warnings.removeLast(mistakes.warnings.count - before) }
    return node.isEmptyQuotes ? Topic.none : value(Topic.init)
  }

  private func warnOfSeparators() {
    guard node.text?.contains(where: ",;".contains) == true else { return }
    warn(#"is taken as one item, separators and all; write several as ["a", "b"]"#)
  }

  func text() -> String? {
    guard let text = node.text else { return expected("a single value") }
    guard !text.unicodeScalars.contains(where: \.isControl) else {
      reject("is \(text.quoted), which has a line break or a control character")
      return nil
    }
    guard !"“”‘’„".contains(text.first ?? " ") else {
      reject("is in curly quotes, which YAML takes as part of the value; use straight ones")
      return nil
    }
    // It is not quoted, since it may hold a password.
    if text.hasVariable {
      let hint = text.contains("://") ? "%24 for a dollar sign" : "~/ for the home folder"
      warn("has a variable, which is taken as plain text; write its value, or \(hint)")
    }
    return text
  }

  /// The value as `make` reads it.
  package func value<Value>(_ make: (String) throws(Failure) -> Value) -> Value? {
    guard let text = text() else { return nil }
    do {
      return try make(text)
    } catch {
      mistakes.all.append(Mistake(line: line, message: "\(path): \(error.message)"))
      return nil
    }
  }

  /// The value as `parse` reads it, if `isValid`; `rule` says what is allowed.
  func value<Value>(
    _ parse: (String) -> Value?, where isValid: (Value) -> Bool = { _ in true }, _ rule: String
  ) -> Value? {
    guard let text = text() else { return nil }
    if let value = parse(text), isValid(value) { return value }
    reject("is \(Int(text) == nil ? text.quoted : text), but \(rule)")
    return nil
  }

  func flag() -> Bool? { value(Spelling.flag, "it must be true or false") }

  private func expected<Value>(_ kind: String) -> Value? {
    switch node.content {
    case .nothing: reject("has no value; give it \(kind), or remove it")
    case .scalar(let text):
      reject("is \(text.quoted), but it must be \(kind), each as `key: value`")
    case .list: reject("is a list, but it must be \(kind)")
    case .mapping: reject("is a group of settings, but it must be \(kind)")
    }
    return nil
  }
}

extension String {
  /// Of a shell, systemd or a template. A path may start with the one that is expanded.
  fileprivate var hasVariable: Bool {
    let text = hasPrefix("$CREDENTIALS_DIRECTORY/") ? dropFirst() : self[...]
    // A password may well have a dollar sign, but seldom two capitals after it.
    let isOfShell = text.split(separator: "$", omittingEmptySubsequences: false).dropFirst()
      .contains {
        $0.first == "{" || $0.first == "("
          || $0.prefix(2).count { $0.isUppercase || $0 == "_" } == 2
      }
    let isOfSystemd = pathParts.contains {
      $0.count == 2 && $0.first == "%" && $0.last?.isLetter == true
    }
    return isOfShell || isOfSystemd || contains("{{")
  }
}

infix operator ?= : AssignmentPrecedence

/// Keeps the default where a setting is absent, or has been rejected.
func ?= <Value>(target: inout Value, value: Value?) {
  if let value { target = value }
}
