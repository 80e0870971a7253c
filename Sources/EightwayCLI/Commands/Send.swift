import EightwayClient
import EightwayPlatform
import EightwayWire
import Glibc

extension Command {
  static let send = Command(
    name: "send", operand: "SERVICE[/SESSION]", further: "FILE",
    summary: "Send files to a peer, or share them",
    details: """
      Joins a session, waits up to 10 seconds for the recipients, and sends each file. A recipient is
      an `eightway peer` with --receive-dir, or any app that saves files. It exits with 0 once all of
      them have stored every file and checked its hash.

      With --share it uploads each file once, to a box that keeps the service, and exits with 0 once
      the box has them. Anyone in the session can then fetch them, now or later.
      """,
    options: [
      Option(name: "to", value: "NAME|ID", repeats: true, help: "A recipient; may be repeated"),
      Option(name: "share", help: "Leave the files on the box, for the whole session"),
    ] + .joining,
    examples: [
      "eightway peer chat-app --name Jun --receive-dir inbox --stay",
      "eightway send chat-app slides.pdf --to Jun",
      "eightway send school/maths handout.pdf --share",
    ]
  ) { arguments in
    guard arguments.has("to") != arguments.has("share") else {
      throw UsageError(
        arguments.has("to") ? "give --to or --share, not both" : "--to is missing, or --share")
    }
    try arguments.checkJoining()
    for path in arguments.further where access(path.cPath, R_OK) != 0 {
      throw FileSystem.failure("read", path)
    }
    let stops = signals([SIGINT, SIGTERM])
    let work = Task {
      let session = try await arguments.peer.join(arguments.operand, options: arguments.joinOptions)
      // A peer that reads nothing would hold up the session's other senders.
      let reading = Task { for try await _ in session.events {} }
      defer { reading.cancel() }
      let outcome = await Result {
        try await arguments.has("share")
          ? share(arguments.further, in: session)
          : deliver(arguments.further, to: arguments.all("to"), in: session)
      }
      await Task { await session.leave() }.value
      return try outcome.get()
    }
    Task {
      for await _ in stops {
        exitSoonInAnyCase()
        work.cancel()
      }
    }
    do { return try await work.value ? 0 : 1 } catch is CancellationError {
      throw Failure(.cancelled, "cancelled")
    }
  }
}

/// Returns whether the box got everything.
private func share(_ paths: [String], in session: Session) async throws -> Bool {
  let bar = ProgressLine()
  var isClean = true
  for path in paths {
    do {
      defer { bar.clear() }
      try await session.share(fileAt: path) { progress in
        bar.show(path.quoted, fraction: progress.fraction, note: " of \(progress.total.asSize)")
      }
    } catch let error as EightwayError {
      Output.errors.print("eightway: \(path.printable) was not shared: \(error) (\(error.reason))")
      isClean = false
      continue
    }
    Output.standard.print("The box has \(path.printable).")
  }
  return isClean
}

/// Returns whether everyone got everything.
private func deliver(_ paths: [String], to names: [String], in session: Session) async throws
  -> Bool
{
  var members: [Member] = []
  let deadline = ContinuousClock.now + .seconds(10)
  for name in names { members.append(try await recipient(name, in: session, by: deadline)) }
  let (bar, ids) = (ProgressLine(), Set(members.map(\.id)))
  defer { bar.clear() }
  var isClean = true
  for path in paths {
    let done = Locked<[PeerID: Double]>([:])
    let failures = try await session.sendFile(at: path, to: Array(ids)) {
      [members] id, progress in
      if let wait = progress.waitingFor, let member = members.first(where: { $0.id == id }) {
        bar.clear()
        return Output.errors.print(
          "eightway: \(path.printable) to \(member.name.quoted) \(wait.phrase)")
      }
      let sum = done.withLock { done in
        done[id] = progress.fraction
        return done.values.reduce(0, +)
      }
      bar.show(path.quoted, fraction: sum / Double(ids.count), note: " of \(progress.total.asSize)")
    }
    bar.clear()
    for member in members {
      if let failure = failures[member.id] {
        Output.errors.print(
          "eightway: \(path.printable) did not reach \(member.name.quoted): \(failure) (\(failure.reason))"
        )
      } else {
        Output.standard.print("\(member.name.quoted) has \(path.printable).")
      }
    }
    isClean = isClean && failures.isEmpty
  }
  return isClean
}

private func recipient(_ name: String, in session: Session, by deadline: ContinuousClock.Instant)
  async throws -> Member
{
  while true {
    let roster = session.members(in: .session)
    // One that is away may be an earlier run of the one that is meant.
    let matches = roster.filter { $0.id == PeerID(name) || ($0.name == name && !$0.isAway) }
    if matches.count == 1 { return matches[0] }
    guard matches.isEmpty else {
      throw Failure(
        .unknownPeer,
        "several peers are called \(name.quoted); use an ID: \(matches.map(\.id.description).joined(separator: ", "))"
      )
    }
    guard .now < deadline else {
      let others = roster.prefix(20).map(\.name.quoted).joined(separator: ", ")
      throw Failure(
        .unknownPeer,
        "\(name.quoted) is not in the session, which has \(others.isEmpty ? "nobody else" : others)"
      )
    }
    try await Task.sleep(for: .milliseconds(50))
  }
}

extension Result where Failure == any Error {
  fileprivate init(_ work: () async throws -> Success) async {
    do { self = .success(try await work()) } catch { self = .failure(error) }
  }
}
