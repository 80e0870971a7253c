import EightwayClient
import EightwayPlatform
import EightwayWire
import Glibc

/// Runs one peer from joining to leaving: its input, its events, and the signals that stop it.
final class Conversation: Sendable {
  private let front: any Front
  /// How many others must be present before any input is read.
  private let company: Int
  private let stays: Bool
  private let hasFailed = Locked(false)
  private let hasInputEnded = Locked(false)

  init(front: any Front, company: Int, stays: Bool) {
    self.front = front
    self.company = company
    self.stays = stays
  }

  /// Returns the exit status.
  func run(join: @escaping @Sendable () async throws -> Seat) async -> Int32 {
    front.begin()
    defer { front.end() }
    let seat: Seat
    do {
      seat = try await join()
    } catch {
      front.show(Complaint(error), in: nil)
      return 1
    }

    let (gate, opener) = AsyncStream.makeStream(of: Void.self)
    let stops = signals([SIGINT, SIGTERM] + (heedsHangUp ? [SIGHUP] : []))
    if seat.session.isHosting { tell(.hosting, in: seat) }
    Task { try await seat.door?.watch { self.tell($0, in: seat) } }
    // Neither is awaited: a read of the input cannot be interrupted, and ends with the process.
    Task {
      for await _ in gate {}
      await pumpInput(to: seat)
    }
    Task { await leave(seat, on: stops) }
    await showEvents(of: seat, opening: opener)
    await seat.post.finish()
    await seat.door?.close()
    return hasFailed.withLock { $0 ? 1 : 0 }
  }

  private func pumpInput(to seat: Seat) async {
    do {
      if try await !front.pumpInput(to: seat, tell: { self.tell($0, in: seat) }) { fail() }
      hasInputEnded.withLock { $0 = true }
      if stays, !front.isInteractive { return }
      await seat.post.finish()
      try await seat.session.flush()
    } catch {
      // The loss of the seat and each undelivered message are told as events.
      let reason = (error as? EightwayError)?.reason
      if reason == nil || reason == .unreachable { front.show(Complaint(error), in: seat) }
      fail()
    }
    await seat.session.leave()
  }

  /// A signal allows a moment for what is under way to arrive. A second one does not.
  private func leave(_ seat: Seat, on stops: AsyncStream<Int32>) async {
    var isFirst = true
    for await _ in stops {
      guard isFirst else {
        front.end()
        _exit(1)
      }
      isFirst = false
      // Piped input that was cut off did not all arrive.
      if !stays, !front.isInteractive, !hasInputEnded.withLock({ $0 }) { fail() }
      if front.isInteractive { front.end() }
      exitSoonInAnyCase()
      if seat.post.cancel().contains(where: \.isOurs) { fail() }
      let leaving = Task {
        await seat.post.finish()
        await seat.session.leave()
      }
      Task {
        try await Task.sleep(for: .seconds(1))
        leaving.cancel()
      }
    }
  }

  private func showEvents(of seat: Seat, opening gate: AsyncStream<Void>.Continuation) async {
    var isSeated = false
    var isWaiting = true
    do {
      for try await event in seat.session.events {
        front.show(event, in: seat)
        if case .file(let file) = event { seat.post.receive(file) { self.tell($0, in: seat) } }
        if case .left(_, .refused) = event, company > 0 { fail() }
        if case .reconnected = event, seat.session.isHosting { tell(.hosting, in: seat) }
        if case .undelivered = event { fail() }
        if case .seated = event { isSeated = true }
        if isWaiting, isSeated, seat.session.roster.count(where: { !$0.isAway }) >= company {
          isWaiting = false
          gate.finish()
        }
        // While this waits, events go unread, which slows the senders down.
        if Output.standard.isFull { await Output.standard.waitForRoom() }
        if Output.errors.isFull { await Output.errors.waitForRoom() }
        if Output.standard.isBroken { throw Failure(.file, "cannot write the output") }
      }
    } catch {
      front.show(Complaint(error), in: seat)
      fail()
      let leaving = Task { await seat.session.leave() }
      leaving.cancel()
      await leaving.value
    }
  }

  private func tell(_ news: News, in seat: Seat) {
    if case .fileFailed(let file, let error) = news, file.isOurs, !(error is CancellationError) {
      fail()
    }
    front.show(news, in: seat)
  }

  private func fail() { hasFailed.withLock { $0 = true } }
}
