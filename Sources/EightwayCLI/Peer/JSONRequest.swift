import EightwayClient
import EightwayWire
import FoundationEssentials

/// One line of JSON input: a message, a key, new info, a file, an invitation, an answer or an act of moderation.
struct JSONRequest: Decodable {
  private struct Key: CodingKey {
    let stringValue: String
    var intValue: Int? { nil }

    init(stringValue: String) { self.stringValue = stringValue }
    init?(intValue: Int) { nil }
  }

  private static let keys = [
    "text", "base64", "topic", "to", "reliable", "info", "file", "name", "invite", "context",
    "accept", "decline", "cancel", "key", "remove", "share", "kick", "ban", "unban", "mute",
    "unmute", "move", "mesh", "forget", "sanctions",
  ]

  private(set) var data: Data?
  private(set) var topic: String?
  private(set) var scope = Session.Scope.session
  private(set) var isReliable = true
  private(set) var info: [String: String]?
  private(set) var file: (path: String, name: String?)?
  private(set) var shared: (path: String, name: String?)?
  /// With no `data`, it is to be removed.
  private(set) var key: String?
  private(set) var cancelled: String?
  private(set) var invitation: (id: PeerID, context: String)?
  private(set) var moderation: ModerationRequest?
  private(set) var answer: (number: Int, isYes: Bool)?

  /// Nil for a blank line.
  init?(line: ArraySlice<UInt8>) throws(Failure) {
    let line = line.starts(with: [0xEF, 0xBB, 0xBF]) ? line.dropFirst(3) : line
    guard line.contains(where: { $0 > 0x20 }) else { return nil }
    guard String(validating: line, as: UTF8.self) != nil else {
      throw Failure(.invalid, "this is not UTF-8")
    }
    do {
      let whole = Self.withStrayBytes(line)
      self = try JSONDecoder().decode(Self.self, from: Data(whole))
      guard whole.count == line.count || (file ?? shared) != nil else {
        throw Failure(.invalid, "only a path may have a lone surrogate")
      }
    } catch {
      throw error as? Failure
        ?? Failure(.invalid, #"this is not a JSON object, such as {"text": "hi"}"#)
    }
  }

  /// Turns the lone surrogates `\udc80` to `\udcff` into the bytes of a path. The decoder refuses them.
  private static func withStrayBytes(_ line: ArraySlice<UInt8>) -> [UInt8] {
    var (result, rest, followsHigh) = ([UInt8](), line, false)
    while let escape = rest.firstIndex(of: UInt8(ascii: "\\")) {
      result += rest[..<escape]
      let digits =
        rest[escape...].starts(with: #"\u"#.utf8) ? rest[escape...].prefix(6).dropFirst(2) : []
      let unit = UInt16(String(decoding: digits, as: UTF8.self), radix: 16) ?? 0
      let piece = rest[escape...].prefix(2 + digits.count)
      if (0xDC80...0xDCFF).contains(unit), !followsHigh || escape > rest.startIndex {
        result += Unicode.Scalar(standingFor: UInt8(truncatingIfNeeded: unit)).utf8
      } else {
        result += piece
      }
      (rest, followsHigh) = (rest[piece.endIndex...], UTF16.isLeadSurrogate(unit))
    }
    return result + rest
  }

  init(from decoder: any Decoder) throws {
    let fields = try decoder.container(keyedBy: Key.self)
    func field<Value: Decodable>(_ name: String, _ kind: String) throws(Failure) -> Value? {
      do {
        return try fields.decodeIfPresent(Value.self, forKey: Key(stringValue: name))
      } catch {
        throw Failure(.invalid, "\"\(name)\" must be \(kind)")
      }
    }
    // A misspelt "to" must not send a private message to everyone.
    if let key = fields.allKeys.map(\.stringValue).first(where: { !Self.keys.contains($0) }) {
      let nearest = key.nearest(in: Self.keys).map { "; did you mean \"\($0)\"?" }
      throw Failure(.invalid, "\(key.quoted) is not a field\(nearest ?? "")")
    }

    let given = Set(fields.allKeys.map(\.stringValue))
    for (detail, subjects) in [
      ("name", ["file", "share"]), ("context", ["invite"]), ("remove", ["key"]), ("mesh", ["move"]),
    ]
    where given.contains(detail) && given.isDisjoint(with: subjects) {
      throw Failure(
        .invalid, "\"\(detail)\" goes only with \(subjects.map(\.quoted).joined(separator: " or "))"
      )
    }
    guard !given.isSuperset(of: ["accept", "decline"]) else {
      throw Failure(.invalid, #"give "accept" or "decline", not both"#)
    }

    data = try (field("text", "a string") as String?).map { Data($0.utf8) }
    if let encoded: Data = try field("base64", "a string in base 64") {
      guard data == nil else { throw Failure(.invalid, #"give "text" or "base64", not both"#) }
      data = encoded
    }
    topic = try field("topic", "a string")
    isReliable = try field("reliable", "true or false") ?? true
    info = try field("info", "an object whose values are strings")
    let name: String? = try field("name", "a string")
    if let path: String = try field("file", "a path") {
      file = (path, name?.repaired)
    }
    if let path: String = try field("share", "a path") {
      shared = (path, name?.repaired)
    }
    key = try field("key", "a string")
    if given.contains("key") {
      guard key != nil else { throw Failure(.invalid, #""key" must be a string"#) }
      guard try (field("remove", "true or false") ?? false) == (data == nil) else {
        throw Failure(.invalid, #""key" needs either "text" or "remove": true"#)
      }
    }
    cancelled = try field("cancel", "the name of a file")
    if let id: String = try field("invite", "a peer ID") {
      invitation = (try Self.id(id), try field("context", "a string") ?? "")
    }
    for key in ["accept", "decline"] {
      if let number: Int = try field(key, "the number of an invitation") {
        answer = (number, key == "accept")
      }
    }
    for action in ModerationRequest.Action.allCases {
      let target: String? =
        try action == .list
        ? (field("sanctions", "true") == true ? "" : nil) : field("\(action)", "an ID")
      guard let target else { continue }
      guard moderation == nil else {
        throw Failure(.invalid, "give one act of moderation to a line")
      }
      let mesh: String? = try field("mesh", "a string")
      guard action != .move || mesh != nil else { throw Failure(.invalid, #""move" needs "mesh""#) }
      moderation = ModerationRequest(action, target, mesh: mesh ?? "")
    }
    guard
      moderation != nil || data != nil || info != nil || file != nil || cancelled != nil
        || invitation != nil
        || answer != nil || key != nil || shared != nil
    else {
      throw Failure(
        .invalid,
        #""text", "info", "file", "share", "cancel", "invite", "accept", "decline" or an act of moderation is needed"#
      )
    }
    let kind = #""session", "mesh" or a list of peer IDs"#
    if let name: String = try? field("to", kind) {
      guard let named = ["session": Session.Scope.session, "mesh": .mesh][name] else {
        throw Failure(.invalid, "\"to\" must be \(kind)")
      }
      scope = named
    } else if fields.contains(Key(stringValue: "to")) {
      // Nor must a null, which is what a failed lookup of an ID gives.
      guard let ids: [String] = try field("to", kind) else {
        throw Failure(.invalid, "\"to\" must be \(kind)")
      }
      scope = .peers(try ids.map(Self.id))
    }
    guard key == nil && shared == nil || scope == .session && isReliable else {
      throw Failure(.invalid, #""key" and "share" are always reliable, and for the whole session"#)
    }
  }

  private static func id(_ text: String) throws -> PeerID {
    guard let id = PeerID(text) else { throw Failure(.invalid, "\(text.quoted) is not a peer ID") }
    return id
  }
}
