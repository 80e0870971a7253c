import EightwayWire

/// What moderators do, and the checks on that.
extension Router {
  func moderate(_ request: ModerationRequest, as id: Int, on slot: Slot) {
    let client = slot.client
    let reply = ModerationReply(to: client, id: id)
    do throws(Failure) {
      let moderator = try Moderator(on: slot, under: access.standing(on: client.peer))
      guard pendingReplies.count < 1024 else {
        throw Failure(.busy, "the box's disk is too far behind")
      }
      switch request.action {
      case .list:
        let list = access.sanctions.all(in: moderator.service).filter {
          !$0.isLifted && moderator.covers($0.key.sessions)
        }
        client.send(.store(.data(id: id, Sanction.encode(list, isWhole: false))))
      case .kick: try unseat(request.target, to: nil, by: moderator)
      case .move: try unseat(request.target, to: Label(request.mesh), by: moderator)
      case .ban, .unban, .mute, .unmute:
        let kind: Sanction.Kind = request.action == .ban || request.action == .unban ? .ban : .mute
        let subject = try subject(request.target, for: moderator)
        take(
          request.action == .ban || request.action == .mute
            ? try impose(kind, on: subject, by: moderator)
            : try lift(kind, from: subject, by: moderator),
          in: moderator.service, from: nil, by: moderator.title)
        return pendingReplies.append((reply, access.sanctions.edition))
      case .forget: return try keeper.forget(request.target, by: moderator, then: reply.send)
      case nil: throw Failure(.unsupported, "the box does not know that kind of moderation")
      }
      reply.send(nil)
    } catch {
      if error.reason == .forbidden { context.refused(client.connection.address, error) }
      reply.send(error)
    }
  }

  // MARK: Kicks and moves

  /// For a member of this relay. With no mesh it is kicked.
  func unseat(_ life: Life, to mesh: Label?, by moderator: DisplayName) {
    guard let member = table.members[life], member.isLocal else { return }
    guard let mesh else {
      let cause = "\(moderator.text.quoted) has removed this peer from \(member.session)"
      return submit(.end(life, Failure(.kicked, cause)))
    }
    submit(.move(life, to: mesh))
  }

  private func unseat(_ target: String, to mesh: Label?, by moderator: Moderator) throws(Failure) {
    guard case .peer(let id) = try Subject(parsing: target) else {
      throw Failure(.invalid, "that needs a peer's ID, and not a pass's")
    }
    var members = members(id, under: moderator)
    guard id != moderator.record.life.peer else { throw .selfModeration }
    guard let first = members.first else {
      throw Failure(.unknownPeer, "\(id) is in no session that this pass may moderate")
    }
    if let mesh {
      members = first.mesh == mesh ? [] : [first]
      for member in members {
        _ = try table.sessions[member.session]?.seating.choose(
          named: mesh, preferred: nil, in: member.session)
      }
    }
    for remote in members.compactMap(\.host).map({ federation[$0] }) {
      guard let remote, remote.isReachable, let agreement = remote.agreement else {
        throw Failure(
          .unreachable, "that peer's box is out of reach; a ban or a mute would follow it")
      }
      guard !agreement.lacks.contains(.passes) else {
        throw Failure(
          .unsupported, "that peer is on \(remote.name.text.quoted), which is too old for this")
      }
    }
    for member in members {
      let deed =
        "\(mesh == nil ? "kicked" : "moved") \(member.record.title) "
        + (mesh.map { "to \(member.session)/\($0)" } ?? "from \(member.session)")
      context.notices.append(.moderated(by: moderator.title, deed: deed))
      if let host = member.host {
        federation[host]?.send(.unseat(member.life, to: mesh, by: moderator.record.name))
      } else {
        unseat(member.life, to: mesh, by: moderator.record.name)
      }
    }
  }

  /// That in the moderator's own session first.
  private func members(_ id: NodeID, under moderator: Moderator) -> [Member] {
    let own = moderator.record.session
    return table.sessions.keys.filter {
      $0.service == own.service && moderator.allows($0.name)
    }
    .flatMap { table.twins(id, in: $0) }.filter { $0.standing != .superseded }
    .sorted { ($0.session == own ? 0 : 1, $0.life) < ($1.session == own ? 0 : 1, $1.life) }
  }

  // MARK: Bans and mutes

  /// `@NAME` is the pass with that name on it, if it was lately in one of the moderator's sessions.
  private func subject(_ target: String, for moderator: Moderator) throws(Failure) -> Subject {
    guard target.utf8.first == UInt8(ascii: "@") else { return try Subject(parsing: target) }
    let name = String(target.unicodeScalars.dropFirst())
    let passes = Set(
      access.verifiedSightings(in: moderator.service).filter {
        $0.name.text == name && moderator.allows($0.session)
      }.compactMap(\.pass))
    guard let pass = passes.first, passes.count == 1 else {
      throw Failure(
        .unknownPeer,
        "\(passes.isEmpty ? "nobody" : "more than one pass") called \(SharedKey.redacting(name).quoted) has been here lately; "
          + "give the ID that is printed on the pass")
    }
    return .pass(pass)
  }

  private func impose(_ kind: Sanction.Kind, on target: Subject, by moderator: Moderator)
    throws(Failure)
    -> [Sanction]
  {
    var (subject, name, peer) = (target, DisplayName?.none, NodeID?.none)
    if case .peer(let id) = target {
      let record = members(id, under: moderator).first?.record
      // A bridge may bring it into the moderator's roster, and would go on doing so.
      if record == nil,
        let elsewhere = table.sessions.keys.filter({
          $0.service == moderator.service && !$0.name.isReserved && !table.twins(id, in: $0).isEmpty
        }).min(by: { $0.description < $1.description })
      {
        throw Failure(.forbidden, "that peer is in \(elsewhere), which this pass may not moderate")
      }
      // It would never learn that nobody hears it.
      if kind == .mute, let record, !record.features.contains(.passes) {
        throw Failure(
          .unsupported,
          "the client of \(record.name.text.quoted) is too old to be muted; kick or ban it")
      }
      let seen = access.lastSeen(id, in: moderator.service)
      (name, peer) = (record?.name ?? seen?.name, id)
      if let pass = record?.fields.pass ?? seen?.pass { subject = .pass(pass) }
    } else {
      name =
        access.verifiedSightings(in: moderator.service).last {
          $0.pass.map(Subject.pass) == target
        }?.name
    }
    guard peer != moderator.record.life.peer, subject != .pass(moderator.pass.id) else {
      throw .selfModeration
    }
    guard access.sanctions.makeRoom(for: moderator.sessions.count, in: moderator.service)
    else {
      throw Failure(
        .busy,
        "\(moderator.service) is at its limit of \(Limits.sanctions) bans and mutes; lift some")
    }
    return moderator.sessions.map { sessions in
      var sanction = Sanction(
        Sanction.Key(kind, of: subject, in: sessions), by: moderator.record.name)
      (sanction.name, sanction.peer) = (name, peer)
      return stamped(sanction, in: moderator.service)
    }
  }

  private func lift(_ kind: Sanction.Kind, from target: Subject, by moderator: Moderator)
    throws(Failure)
    -> [Sanction]
  {
    var subjects = [target]
    if case .peer(let id) = target, let pass = access.lastSeen(id, in: moderator.service)?.pass {
      subjects.append(.pass(pass))
    }
    let standing = access.sanctions.all(in: moderator.service).filter {
      !$0.isLifted && $0.key.kind == kind
        && (subjects.contains($0.key.subject) || $0.peer.map(Subject.peer) == target)
    }
    let own = standing.filter { moderator.covers($0.key.sessions) }
    guard !own.isEmpty else {
      throw standing.first.map {
        Failure(
          .forbidden,
          "that \(kind) holds for \($0.key.sessions.description.quoted), which is more than this pass may moderate"
        )
      } ?? Failure(.unknownPeer, "there is no \(kind) on \(target)")
    }
    return own.map { sanction in
      var sanction = sanction
      (sanction.isLifted, sanction.moderator) = (true, moderator.record.name)
      return stamped(sanction, in: moderator.service)
    }
  }

  /// It beats whatever this box has seen. The date makes it beat older acts that this box has not.
  private func stamped(_ sanction: Sanction, in service: ServiceType) -> Sanction {
    var (sanction, date) = (sanction, context.date())
    sanction.time = date.isPlausibleDate ? date : 0
    let seen = access.sanctions[sanction.key, in: service]?.version ?? 0
    sanction.version = min(Limits.integer, max(sanction.time, seen + 1))
    return sanction
  }
}

extension Failure {
  fileprivate static let selfModeration = Failure(.invalid, "a moderator cannot do that to itself")
}
