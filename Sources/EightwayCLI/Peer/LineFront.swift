import EightwayClient
import EightwayWire
import FoundationEssentials
import Glibc

/// For pipes: a line is a message, byte for byte. Everything else goes to standard error.
struct LineFront: Front {
  let topic: String
  private let bar = ProgressLine()
  private let isShown = isatty(STDOUT_FILENO) == 1

  init(topic: String) { self.topic = topic }

  func pumpInput(to seat: Seat, tell: @escaping @Sendable (News) -> Void) async throws -> Bool {
    try await pumpLines(limit: Limits.messageBytes, to: seat) { line in
      try await seat.session.send(line.withUnsafeBufferPointer { Data(buffer: $0) }, topic: topic)
    }
  }

  func show(_ event: Session.Event, in seat: Seat) {
    guard case .message(let message) = event else {
      event.sentence(in: seat, name: \.name.quoted).map { Output.errors.print("eightway: \($0)") }
      return
    }
    guard !isShown else { return Output.standard.print(message.shownText) }
    Output.standard.write { output in
      message.data.withUnsafeBytes { bytes in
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

  func show(_ news: News, in seat: Seat) {
    if case .progress(let file, let progress) = news {
      return bar.show(file.name.quoted, fraction: progress.fraction, note: "  " + progress.text)
    }
    bar.clear()
    news.sentence(in: seat, name: \.name.quoted).map { Output.errors.print("eightway: \($0)") }
  }

  func show(_ complaint: Complaint, in seat: Seat?) {
    Output.errors.print("eightway: \(complaint.message) (\(complaint.reason))")
  }
}

extension Message {
  /// The message as a terminal may safely show it.
  var shownText: String {
    guard let text else { return "(\(data.count) bytes that are not text)" }
    return (text.hasSuffix("\r") ? text.dropLast() : text[...])
      .split(separator: "\t", omittingEmptySubsequences: false).map(\.printable)
      .joined(separator: "\t")
  }
}
