import EightwayClient
import EightwayPlatform
import EightwayWire
import FoundationEssentials
import Glibc

/// For pipes: a line is a message, byte for byte. Everything else goes to standard error.
struct LineFrontend: Frontend {
  let topic: String
  private let bar = ProgressLine()
  private let hadCompany = Locked(false)
  private let isShown = isatty(STDOUT_FILENO) == 1

  init(topic: String) { self.topic = topic }

  func pumpInput(to joined: JoinedPeer, tell: @escaping @Sendable (Notification) -> Void)
    async throws -> Bool
  {
    var hasSent = false
    let isClean = try await pumpLines(limit: Limits.messageBytes, to: joined) { line in
      try await joined.session.send(line.withUnsafeBufferPointer { Data(buffer: $0) }, topic: topic)
      hasSent = true
    }
    if hasSent, joined.session.roster.isEmpty, !hadCompany.withLock({ $0 }),
      await !mayBeKept(in: joined.session)
    {
      show(.unheard, in: joined)
    }
    return isClean
  }

  /// A box that does not answer soon gets the benefit of the doubt.
  private func mayBeKept(in session: Session) async -> Bool {
    let asking = Task {
      try await session.history(topics: [topic], last: 0).makeAsyncIterator().next()
    }
    let patience = Task {
      try await Task.sleep(for: .seconds(2))
      asking.cancel()
    }
    defer { patience.cancel() }
    guard case .failure(let error) = await asking.result else { return true }
    return error is CancellationError
  }

  func show(_ event: Session.Event, in joined: JoinedPeer) {
    guard case .message(let message) = event else {
      if case .joined = event { hadCompany.withLock { $0 = true } }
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
