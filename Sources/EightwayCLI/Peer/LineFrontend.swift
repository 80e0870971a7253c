import EightwayClient
import EightwayWire
import FoundationEssentials
import Glibc

/// For pipes: a line is a message, byte for byte. Everything else goes to standard error.
struct LineFrontend: Frontend {
  let topic: String
  private let bar = ProgressLine()
  private let isShown = isatty(STDOUT_FILENO) == 1

  init(topic: String) { self.topic = topic }

  func pumpInput(to joined: JoinedPeer, tell: @escaping @Sendable (Notification) -> Void)
    async throws -> Bool
  {
    try await pumpLines(limit: Limits.messageBytes, to: joined) { line in
      try await joined.session.send(line.withUnsafeBufferPointer { Data(buffer: $0) }, topic: topic)
    }
  }

  func show(_ event: Session.Event, in joined: JoinedPeer) {
    guard case .message(let message) = event else {
      event.sentence(in: joined, name: \.name.quoted).map { Output.errors.print("eightway: \($0)") }
      return
    }
    // It would come twice.
    if joined.history == nil { print(message.data) }
  }

  func show(_ item: History.Item, in joined: JoinedPeer) {
    if case .message(let message) = item { print(message.data) }
    item.sentence(name: \.name.quoted).map { Output.errors.print("eightway: \($0)") }
  }

  private func print(_ data: Data) {
    guard !isShown else { return Output.standard.print(data.shownText) }
    Output.standard.write { output in
      data.withUnsafeBytes { bytes in
        // One message must stay one line.
        if bytes.contains(10) {
          output += bytes.split(separator: 10, omittingEmptySubsequences: false)
            .joined(separator: #"\n"#.utf8)
        } else {
          output += bytes
        }
      }
      output.append(10)
    }
  }

  func show(_ notification: Notification, in joined: JoinedPeer) {
    if case .progress(let file, let progress) = notification, progress.waitingFor == nil {
      return bar.show(file.name.quoted, fraction: progress.fraction, note: "  " + progress.text)
    }
    bar.clear()
    notification.sentence(in: joined, name: \.name.quoted).map {
      Output.errors.print("eightway: \($0)")
    }
  }

  func show(_ userError: UserError, in joined: JoinedPeer?) {
    Output.errors.print("eightway: \(userError.message) (\(userError.reason))")
  }
}

extension Data {
  /// A message as a terminal may safely show it.
  var shownText: String {
    guard let text else { return "(\(count) bytes that are not text)" }
    return (text.hasSuffix("\r") ? text.dropLast() : text[...])
      .split(separator: "\t", omittingEmptySubsequences: false).map(\.printable)
      .joined(separator: "\t")
  }
}
