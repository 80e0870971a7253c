import EightwayClient
import EightwayWire

/// One way for `eightway peer` to face its user: a chat, plain lines, or JSON lines.
protocol Frontend: Sendable {
  /// Whether a person is typing, for whom the end of the input and a signal both mean goodbye.
  var isInteractive: Bool { get }
  /// Called before joining, which may take a while.
  func begin()
  /// Sends what the user gives until that ends. Returns whether all of it could be sent.
  func pumpInput(to joined: JoinedPeer, tell: @escaping @Sendable (Notification) -> Void)
    async throws -> Bool
  func show(_ notification: Notification, in joined: JoinedPeer)
  func show(_ event: Session.Event, in joined: JoinedPeer)
  func show(_ item: History.Item, in joined: JoinedPeer)
  func show(_ userError: UserError, in joined: JoinedPeer?)
  /// Called last.
  func end()
}

extension Frontend {
  var isInteractive: Bool { false }
  func begin() {}
  func end() {}

  /// Passes each line of the input to `send`. A line that fails is reported, and the rest still go.
  func pumpLines(
    limit: Int, to joined: JoinedPeer, _ send: (ArraySlice<UInt8>) async throws -> Void
  ) async throws -> Bool {
    var splitter = LineSplitter(limit: limit)
    var isClean = true
    while true {
      let chunk = try await Input.read()
      for line in splitter.lines(in: chunk) {
        do {
          guard line.size <= limit else {
            throw Failure.tooLarge("the line", bytes: line.size, limit: limit)
          }
          try await send(line.bytes)
        } catch let error where error.isAboutOneMessage {
          var userError = UserError(error)
          userError.message = "line \(line.number): \(userError.message)"
          show(userError, in: joined)
          isClean = false
        }
      }
      if chunk.isEmpty { return isClean }
    }
  }
}
