import EightwayWire

extension [RoleName: Rights] {
  init(_ setting: Setting) {
    self.init()
    guard let entries = setting.entries() else { return }
    if entries.isEmpty { setting.reject("lists none; name one, or remove it") }
    for (name, setting) in entries {
      do { self[try RoleName(name)] = Rights(setting) } catch {
        setting.reject("cannot be used: \(error.message)")
      }
    }
  }
}

extension Rights {
  fileprivate init(_ setting: Setting) {
    self.init()
    let names = [
      "topics", "messages_per_second", "bytes_per_second", "files", "private", "moderate",
    ]
    guard let fields = setting.fields(names) else { return }
    if let items = fields["topics"]?.items() {
      if items.count > 64 { fields["topics"]?.reject("lists more than 64 topics") }
      topics = .topics(
        TopicList(items.compactMap { $0.topic() }))
    }
    rates.messages
      ?= fields["messages_per_second"]?.value(
        Spelling.integer, where: (1...1_000_000_000).contains,
        "it must be a whole number from 1; to allow no messages, use `topics: []`")
    rates.bytes
      ?= fields["bytes_per_second"]?.value(
        Spelling.bytes, where: (1000...1 << 40).contains,
        "it must be a size of 1kB or more, like 2MB")
    maySendFiles ?= fields["files"]?.flag()
    mayMeetPrivately ?= fields["private"]?.flag()
    mayModerate ?= fields["moderate"]?.flag()
  }
}
