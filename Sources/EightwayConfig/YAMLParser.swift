import CEightwayYAML
import EightwayWire

/// Builds a tree from libyaml's events, and stops as soon as the file is past a limit.
struct YAMLParser {
  private static let depthLimit = 16
  /// An alias counts as all that it stands for, so a small file cannot unfold into a huge one.
  private static let nodeLimit = 20_000
  private static let textLimit = 4 << 20

  private struct Event {
    let type: yaml_event_type_t
    let line: Int
    var anchor: String?
    var tag: String?
    var value: String?
    var isEmptyQuotes = false
  }

  private let parser: UnsafeMutablePointer<yaml_parser_t>
  private let source: String
  private var anchors: [String: (node: YAMLNode, nodes: Int, bytes: Int)] = [:]
  private var nodes = 0
  private var bytes = 0

  /// Returns nil for a file with nothing in it but comments.
  static func parse(_ text: String) throws(Mistake) -> YAMLNode? {
    // libyaml checks each directive against all before it, ahead of the first event.
    let directives = text.split(omittingEmptySubsequences: false, whereSeparator: \.isNewline)
      .enumerated().filter { $0.element.utf8.first == UInt8(ascii: "%") }
    guard directives.count <= 8 else {
      throw Mistake(
        line: directives[8].offset + 1, message: "more than the limit of 8 lines start with %")
    }
    let parser = UnsafeMutablePointer<yaml_parser_t>.allocate(capacity: 1)
    defer { parser.deallocate() }
    guard yaml_parser_initialize(parser) == 1 else {
      throw Mistake(line: 1, message: "out of memory")
    }
    defer { yaml_parser_delete(parser) }
    return try Array(text.utf8 + [10]).withUnsafeBufferPointer { input throws(Mistake) in
      yaml_parser_set_input_string(parser, input.baseAddress, input.count)
      var builder = YAMLParser(parser: parser, source: text)
      return try builder.document()
    }
  }

  private mutating func document() throws(Mistake) -> YAMLNode? {
    var root: YAMLNode?
    while case let event = try next(), event.type != YAML_STREAM_END_EVENT {
      guard event.type == YAML_DOCUMENT_START_EVENT else { continue }
      let node = try node(next(), depth: 0)
      if case .nothing = node.content { continue }
      guard root == nil else {
        throw Mistake(line: event.line, message: "a second document starts here; remove the ---")
      }
      root = node
    }
    return root
  }

  private mutating func node(_ event: Event, depth: Int) throws(Mistake) -> YAMLNode {
    guard depth <= Self.depthLimit else {
      throw Mistake(
        line: event.line, message: "nesting is deeper than the limit of \(Self.depthLimit)")
    }
    if let tag = event.tag, !tag.hasPrefix("tag:yaml.org,2002:") {
      throw Mistake(
        line: event.line, message: "the tag \(tag.quoted) is not supported; put the value in quotes"
      )
    }
    let before = (nodes: nodes, bytes: bytes)
    try count(nodes: 1, bytes: event.value?.utf8.count ?? 0, line: event.line)
    let content: YAMLNode.Content
    switch event.type {
    case YAML_ALIAS_EVENT:
      guard let name = event.anchor, let target = anchors[name] else {
        throw Mistake(
          line: event.line,
          message: "this alias names no anchor; put a value that starts with * in quotes")
      }
      try count(nodes: target.nodes, bytes: target.bytes, line: event.line)
      return target.node
    case YAML_SEQUENCE_START_EVENT:
      var items: [YAMLNode] = []
      while case let item = try next(), item.type != YAML_SEQUENCE_END_EVENT {
        items.append(try node(item, depth: depth + 1))
      }
      content = .list(items)
    case YAML_MAPPING_START_EVENT:
      var pairs: [(key: YAMLNode, value: YAMLNode)] = []
      while case let key = try next(), key.type != YAML_MAPPING_END_EVENT {
        pairs.append((try node(key, depth: depth + 1), try node(next(), depth: depth + 1)))
      }
      content = .mapping(Self.merging(pairs))
    default:
      content = event.value.map { .scalar($0) } ?? .nothing
    }
    let node = YAMLNode(content: content, line: event.line, isEmptyQuotes: event.isEmptyQuotes)
    if let name = event.anchor {
      anchors[name] = (node, nodes - before.nodes, bytes - before.bytes)
    }
    return node
  }

  /// Applies `<<: *anchor`, under which a mapping's own keys win.
  private static func merging(
    _ pairs: [(key: YAMLNode, value: YAMLNode)]
  ) -> [(key: YAMLNode, value: YAMLNode)] {
    guard let index = pairs.firstIndex(where: { $0.key.text == "<<" }) else { return pairs }
    var merged = pairs
    var sources = [merged.remove(at: index).value]
    if case .list(let items) = sources[0].content { sources = items }
    var keys = Set(merged.map(\.key.text))
    for source in sources {
      guard case .mapping(let inherited) = source.content else { return pairs }
      merged += inherited.filter { !keys.contains($0.key.text) }
      keys.formUnion(inherited.map(\.key.text))
    }
    return merged
  }

  private mutating func count(nodes: Int, bytes: Int, line: Int) throws(Mistake) {
    self.nodes += nodes
    self.bytes += bytes
    guard self.nodes > Self.nodeLimit || self.bytes > Self.textLimit else { return }
    throw Mistake(
      line: line,
      message: "with its aliases expanded, the file is over the limit of \(Self.nodeLimit) values "
        + "or \(Self.textLimit) bytes")
  }

  private func next() throws(Mistake) -> Event {
    var raw = yaml_event_t()
    guard yaml_parser_parse(parser, &raw) == 1 else { throw syntaxMistake }
    defer { yaml_event_delete(&raw) }
    var event = Event(type: raw.type, line: raw.start_mark.line + 1)
    func text(_ start: UnsafeMutablePointer<UInt8>?) -> String? {
      start.map { String(cString: $0) }
    }
    switch raw.type {
    case YAML_ALIAS_EVENT:
      event.anchor = text(raw.data.alias.anchor)
    case YAML_SEQUENCE_START_EVENT:
      (event.anchor, event.tag) = (
        text(raw.data.sequence_start.anchor), text(raw.data.sequence_start.tag)
      )
    case YAML_MAPPING_START_EVENT:
      (event.anchor, event.tag) = (
        text(raw.data.mapping_start.anchor), text(raw.data.mapping_start.tag)
      )
    case YAML_SCALAR_EVENT:
      let scalar = raw.data.scalar
      (event.anchor, event.tag) = (text(scalar.anchor), text(scalar.tag))
      let value = String(
        decoding: UnsafeBufferPointer(start: scalar.value, count: scalar.length), as: UTF8.self)
      let isNull =
        scalar.style == YAML_PLAIN_SCALAR_STYLE && ["~", "null"].contains(value.lowercased())
      event.value = isNull || value.isEmpty ? nil : value
      event.isEmptyQuotes = value.isEmpty && scalar.style != YAML_PLAIN_SCALAR_STYLE
    default:
      break
    }
    return event
  }

  private var syntaxMistake: Mistake {
    let state = parser.pointee
    let lines = source.utf8.split(separator: 10, omittingEmptySubsequences: false)
    var line = state.problem_mark.line
    if state.error == YAML_READER_ERROR {
      line = source.utf8.prefix(state.problem_offset).count { $0 == 10 }
    }
    var message = "this is not valid YAML: " + (state.problem.map { String(cString: $0) } ?? "")
    if let context = state.context, state.context_mark.line != line {
      message += ", \(String(cString: context)) that starts on line \(state.context_mark.line + 1)"
    }
    line = max(0, min(line, lines.count - 1))
    let text = lines.isEmpty ? "" : String(decoding: lines[line], as: UTF8.self)
    if text.prefix(while: \.isWhitespace).contains("\t") {
      message += "; indent with spaces, not tabs"
    } else if let odd = lines[...line].lastIndex(where: { $0.contains("\u{A0}".utf8) }) {
      message += "; line \(odd + 1) has a no-break space, which YAML does not count as a space"
    } else if text.hasPrefix("```") {
      message += "; remove the ``` lines that were copied with it"
    } else if text.contains("]:") {
      message += "; put an IPv6 address in quotes, as in \"[::]:7808\""
    }
    return Mistake(line: line + 1, message: message)
  }
}
