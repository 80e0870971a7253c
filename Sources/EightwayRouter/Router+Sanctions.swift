import EightwayWire

/// The way of bans and mutes to this box's members, to the other boxes and to the disk.
extension Router {
  /// A frame to another relay has at most so many.
  private static let sanctionsInFrame = 64

  /// Puts what is news in force, and passes it on, since two boxes may reach each other only through this.
  func take(
    _ list: [Sanction], in service: ServiceType, from source: RemoteRelay?, by title: String? = nil
  ) {
    guard context.policy.service(service)?.roles.isEmpty == false,
      case let news = access.sanctions.merge(list, in: service), !news.isEmpty
    else { return }
    for sanction in news {
      let verb = (sanction.isLifted ? "un" : "") + (sanction.key.kind == .ban ? "banned" : "muted")
      let who = (sanction.name.map { "\($0.text.quoted) " } ?? "") + "(\(sanction.key.subject))"
      let moderator =
        title ?? "\(sanction.moderator.text.quoted), as \(source?.name.text.quoted ?? "") tells,"
      context.notices.append(
        .moderated(by: moderator, deed: "\(verb) \(who) in \(service)/\(sanction.key.sessions)"))
    }
    for remote in federation.remotes where remote !== source { send(news, in: service, to: remote) }
    let subjects = Set(news.map(\.key.subject))
    let lives = table.lives { member in
      guard member.session.service == service, let run = member.peer else { return false }
      return subjects.contains(.peer(run.id))
        || directory[run]?.grant.pass.map { subjects.contains(.pass($0.id)) } == true
    }
    for life in lives { review(life) }
  }

  /// For a relay whose channel is new.
  func shareSanctions(with remote: RemoteRelay) {
    for service in access.sanctions.services {
      send(access.sanctions.all(in: service), in: service, to: remote)
    }
  }

  private func send(_ list: [Sanction], in service: ServiceType, to remote: RemoteRelay) {
    guard remote.shares(service), remote.agreement?.lacks.contains(.passes) == false else { return }
    for start in stride(from: 0, to: list.count, by: Self.sanctionsInFrame) {
      remote.send(.sanctions(service, Array(list[start...].prefix(Self.sanctionsInFrame))))
    }
  }

  // MARK: The disk

  /// Before any peer connects.
  package func restore(_ saved: SavedSanctions) {
    for (service, list) in saved.lists { _ = access.sanctions.merge(list, in: service) }
    saving.edition = access.sanctions.edition
  }

  /// Ask after each turn. Write it, and then call `savedSanctions`. There is one at a time.
  package func takeSanctionsToSave() -> SavedSanctions? {
    let sanctions = access.sanctions
    guard !saving.isBusy, sanctions.edition != saving.edition else { return nil }
    saving = (sanctions.edition, true, .never)
    return SavedSanctions(sanctions.services.map { ($0, sanctions.all(in: $0)) })
  }

  package func savedSanctions(_ failure: Failure?, now: Instant) {
    begin(at: now)
    (saving.isBusy, saving.retry) = (false, failure == nil ? .never : now + .seconds(10))
    if exchange(&access.saveProblem, with: failure?.message) == nil, failure != nil {
      context.notices += access.problems.suffix(1).map(Notice.accessProblem)
    }
    // The cause names a path, which is not for peers.
    let answer = failure.map { _ in
      Failure(.notKept, "it is in force, but the box could not save it; its log says why")
    }
    while let (reply, edition) = pendingReplies.first, edition <= saving.edition {
      pendingReplies.dequeue()
      reply.send(answer)
    }
  }
}
