/// A mistake, and the line that it is on.
struct Mistake: Error {
  let line: Int
  let message: String
}

/// A parsed YAML value. Scalars stay text: the setting decides what `8`, `"8"` or `No` means.
struct YAMLNode {
  enum Content {
    case nothing
    case scalar(String)
    case list([YAMLNode])
    case mapping([(key: YAMLNode, value: YAMLNode)])
  }

  let content: Content
  let line: Int
  /// Its content is `nothing`, since few settings can be empty.
  var isEmptyQuotes = false

  var text: String? {
    if case .scalar(let text) = content { text } else { nil }
  }
}
