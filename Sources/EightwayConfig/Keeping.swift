import EightwayRouter
import EightwayWire

extension KeepPolicy {
  /// Nil for `keep: false`.
  init?(_ setting: Setting) {
    self.init()
    guard !setting.isSingleValue else {
      let rule = "it must be true, false, or a group such as {for: 7d, size: 1GiB}"
      guard setting.value(Spelling.flag, rule) == true else { return nil }
      return
    }
    guard let fields = setting.fields(["topics", "for", "size", "files"]) else { return nil }
    if let items = fields["topics"]?.items() {
      topics = .topics(TopicList(items.compactMap { $0.topic() }))
    }
    lifetime
      ?= fields["for"]?.value(
        Spelling.interval, where: (Interval.seconds(1)...Interval.seconds(3650 * 86_400)).contains,
        "it must be a time from 1s to 3650d, with its unit, like 12h or 7d")
    size
      ?= fields["size"]?.value(
        Spelling.bytes, where: (1_000_000...1 << 40).contains,
        "it must be a size from 1MB to 1TiB, like 500MB or 1GiB")
    takesFiles ?= fields["files"]?.flag()
  }
}
