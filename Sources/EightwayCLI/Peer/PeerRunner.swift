import EightwayClient
import EightwayPlatform
import EightwayWire
import Glibc

/// Runs one peer from joining to leaving: its input, its events, and the signals that stop it.
final class PeerRunner: Sendable {
  private let frontend: any Frontend
  /// How many others must be present before any input is read.
  private let awaitedPeers: Int
  private let stays: Bool
  private let hasFailed = Locked(false)
  private let hasGivenUp = Locked(false)
  private let hasInputEnded = Locked(false)

  init(frontend: any Frontend, awaitedPeers: Int, stays: Bool) {
    self.frontend = frontend
    self.awaitedPeers = awaitedPeers
    self.stays = stays
  }

  /// Returns the exit status.
  func run(join: @escaping @Sendable () async throws -> JoinedPeer) async -> Int32 {
    frontend.begin()
    defer { frontend.end() }
    let joined: JoinedPeer
    do {
      joined = try await join()
    } catch {
      frontend.show(UserError(error), in: nil)
      return 1
    }

    let (gate, opener) = AsyncStream.makeStream(of: Void.self)
    let stops = signals([SIGINT, SIGTERM] + (heedsHangUp ? [SIGHUP] : []))
    if joined.session.isHosting { tell(.hosting, in: joined) }
    Task { try await joined.invitations?.watch { self.tell($0, in: joined) } }
    // Neither is awaited: a read of the input cannot be interrupted, and ends with the process.
    Task {
      for await _ in gate {}
      await pumpInput(to: joined)
    }
    Task { await leave(joined, on: stops) }
    async let history: Void = showHistory(of: joined)
    let saving = Task {
      repeat { try await Task.sleep(for: .milliseconds(250)) } while await saveCursor(of: joined)
    }
    await showEvents(of: joined, opening: opener)
    await history
    await joined.transfers.finish()
    saving.cancel()
    _ = await saving.result
    await saveCursor(of: joined)
    await joined.invitations?.close()
    return hasFailed.withLock { $0 ? 1 : 0 }
  }

  private func pumpInput(to joined: JoinedPeer) async {
    do {
      if try await !frontend.pumpInput(to: joined, tell: { self.tell($0, in: joined) }) { fail() }
      hasInputEnded.withLock { $0 = true }
      if stays, !frontend.isInteractive { return }
      await finishReading(joined)
      try await joined.session.flush()
    } catch {
      // The loss of the seat, and each message that is undelivered or not kept, are told as events.
      let reason = (error as? EightwayError)?.reason
      if reason == nil || reason == .unreachable { frontend.show(UserError(error), in: joined) }
      fail()
    }
    await joined.session.leave()
  }

  /// Like a flush, this does not wait for a box for ever.
  private func finishReading(_ joined: JoinedPeer) async {
    let watch = Task {
      do { try await joined.history?.watchForOutage() } catch {
        if !(error is CancellationError) { await giveUp(joined, because: error) }
      }
    }
    defer { watch.cancel() }
    if !frontend.isInteractive { await joined.history?.waitUntilCaughtUp() }
    await joined.transfers.finish()
  }

  /// A signal allows a moment for what is under way to arrive. A second one does not.
  private func leave(_ joined: JoinedPeer, on stops: AsyncStream<Int32>) async {
    var isFirst = true
    for await _ in stops {
      guard isFirst else {
        frontend.end()
        _exit(1)
      }
      isFirst = false
      // Piped input that was cut off did not all arrive.
      if !stays, !frontend.isInteractive, !hasInputEnded.withLock({ $0 }) { fail() }
      if frontend.isInteractive { frontend.end() }
      exitSoonInAnyCase()
      if joined.transfers.stop().contains(where: \.isOutgoing) { fail() }
      let leaving = Task {
        await joined.transfers.finish()
        await joined.session.leave()
      }
      Task {
        try await Task.sleep(for: .seconds(1))
        leaving.cancel()
      }
    }
  }

  private func showEvents(of joined: JoinedPeer, opening gate: AsyncStream<Void>.Continuation) async
  {
    var isSeated = false
    var isWaiting = true
    do {
      for try await event in joined.session.events {
        frontend.show(event, in: joined)
        if case .file(let file) = event {
          joined.transfers.receive(file) { self.tell($0, in: joined) }
        }
        if case .left(_, .refused) = event, awaitedPeers > 0 { fail() }
        if case .reconnected = event, joined.session.isHosting { tell(.hosting, in: joined) }
        if case .undelivered = event { fail() }
        if case .notKept = event { fail() }
        if case .forbidden = event { fail() }
        if case .seated = event { isSeated = true }
        if isWaiting, isSeated, joined.session.roster.count(where: { !$0.isAway }) >= awaitedPeers {
          isWaiting = false
          gate.finish()
        }
        // While this waits, events go unread, which slows the senders down.
        try await waitForOutput()
      }
    } catch { await giveUp(joined, because: error) }
  }

  private func showHistory(of joined: JoinedPeer) async {
    guard let history = joined.history else { return }
    let tell: @Sendable (Notification) -> Void = { self.tell($0, in: joined) }
    Task {
      try await Task.sleep(for: .seconds(1))
      if !history.isCaughtUp { tell(.noHistory) }
    }
    do {
      try await history.follow { item in
        frontend.show(item, in: joined)
        switch item {
        case .file(let file) where file.sender.id == joined.peer.id:
          joined.transfers.remember(file.name, asShared: file.id)
        // A chat that was not asked for the history takes only what is shared from now on.
        case .file(let file) where history.isRequested || history.isCaughtUp:
          joined.transfers.fetch(file, tell: tell)
        case .caughtUp where history.isRequested:
          await joined.transfers.watchReceipts(in: joined.session, tell: tell)
        default: break
        }
        try await waitForOutput()
      }
    } catch {
      guard history.isRequested else { return tell(.noHistory) }
      await giveUp(joined, because: error)
    }
  }

  /// Returns whether it is worth trying again.
  @discardableResult
  private func saveCursor(of joined: JoinedPeer) async -> Bool {
    do { try await joined.history?.saveCursor(after: joined.transfers) } catch {
      if !(error is CancellationError) { await giveUp(joined, because: error) }
      return false
    }
    return joined.history?.isRequested == true
  }

  private func waitForOutput() async throws {
    if Output.standard.isFull { await Output.standard.waitForRoom() }
    if Output.errors.isFull { await Output.errors.waitForRoom() }
    if Output.standard.isBroken { throw Failure(.file, "cannot write the output") }
  }

  /// Only the first cause is told, since the rest follow from it.
  private func giveUp(_ joined: JoinedPeer, because error: any Error) async {
    if !hasGivenUp.withLock({ exchange(&$0, with: true) }) {
      frontend.show(UserError(error), in: joined)
    }
    fail()
    let leaving = Task { await joined.session.leave() }
    leaving.cancel()
    await leaving.value
  }

  private func tell(_ notification: Notification, in joined: JoinedPeer) {
    if case .fileFailed(let file, let error) = notification, !(error is CancellationError) {
      // A fetch has no sender who would hear of it.
      let isLostFetch = file.id != nil && (error as? Failure)?.reason != .declined
      if file.isOutgoing || isLostFetch { fail() }
    }
    frontend.show(notification, in: joined)
  }

  private func fail() { hasFailed.withLock { $0 = true } }
}
