import EightwayWire

/// What each frame from another relay means. Those about members become inputs of the member
/// table, and those about feeds go straight to `Delivery`.
extension Federation {
  /// More than any relay may be set to hold.
  private static let memberLimit = 32_768

  /// The table is an autoclosure, since passing it retains each of its parts and few frames need it.
  func handle(
    _ frame: ChannelFrame, from remote: RemoteRelay, _ table: @autoclosure () -> MemberTable
  )
    throws(Failure) -> [MembershipInput]
  {
    let (runID, feeds) = (remote.runID, delivery.feeds(of: remote.runID))
    switch frame {
    case .offer(let offer):
      return [.offer(from: runID, try agreement(to: offer, from: remote), clock: offer.clock)]
    case .claim(let claim) where remote.shares(claim.record.session.service):
      guard table().relays[runID]?.memberCount ?? 0 < Self.memberLimit else {
        throw .violation("too many members")
      }
      return [.claim(claim, from: runID)]
    case .gone(let life, let reason, let shortfalls) where remote.isInSync:
      return [.gone(life, reason, shortfalls: shortfalls, from: runID)]
    case .merge(let service, let first, let second) where remote.shares(service):
      return [
        .sessionsMerged(
          SessionID(service: service, name: first), SessionID(service: service, name: second))
      ]
    case .advert(let service, let id, let info)
    where remote.shares(service) && info.source == .advert:
      return directory.learn(info, of: PendingInfo.Key(service: service, id: id), from: runID)
    case .knock(let life, let visitor) where remote.isInSync:
      return [.knock(on: life, by: visitor)]
    case .claim, .gone, .merge, .advert, .knock:
      break

    case .progress(let feed, let life, let acked, let isStuck):
      feeds?.feed(numbered: feed)?.progress(of: life, acked: acked, isStuck: isStuck)
    case .reopen(let feed):
      feeds?.feed(numbered: feed)?.reopen()
    case .allow(let bytes, let service):
      feeds?.allowed(bytes, for: service)
    case .open(let feed, let life, let attachment):
      // A feed of an older attachment, or of a member that has gone, is left to run into nothing.
      guard let feeds, let sender = table().members[life], sender.host == runID,
        sender.claim.attachment == attachment
      else { break }
      delivery.openMirror(of: life, feed: feed, from: feeds)
    case .close(let feed):
      if let mirror = feeds?.mirrors[feed] { delivery.closeOrigin(of: mirror.sender) }
    case .send(_, 0, _, let batch):
      context.drop(batch.count, because: .shed)
    case .track, .untrack, .send, .flush, .slice, .sync, .sanctions, .unseat:
      break
    }
    return []
  }

  /// The mirror that a frame is for, unless it opens or closes one, or that is gone.
  func mirror(for frame: ChannelFrame, from remote: RemoteRelay) -> MirrorOrigin? {
    switch frame {
    case .track(let feed, _, _, _, _, _), .untrack(let feed, _), .send(let feed, _, _, _),
      .flush(let feed), .slice(let feed, _, _, _):
      delivery.feeds(of: remote.runID)?.mirrors[feed]
    default: nil
    }
  }

  func handle(
    _ frame: ChannelFrame, for mirror: MirrorOrigin, _ table: @autoclosure () -> MemberTable
  ) throws(Failure) {
    switch frame {
    case .send(_, 0, _, let batch) where mirror.isClosed:
      context.drop(batch.count, because: .shed)
    case _ where mirror.isClosed: break
    case .track(_, let ref, let life, let floor, let isFirst, let acked):
      try delivery.track(
        life, as: ref, floor: floor, isFirst: isFirst, acked: acked,
        reach: table().reach(from: mirror.sender, to: life), from: mirror)
    case .untrack(_, let ref): mirror.untrack(ref)
    case .send(_, let number, let audience, let batch):
      try mirror.send(batch, number: number, to: audience)
    case .flush: mirror.flush()
    default: break
    }
  }

  private func agreement(to offer: Offer, from remote: RemoteRelay) throws(Failure) -> Agreement {
    guard !remote.isInSync else { throw .violation("an offer came twice") }
    let agreement = try Agreement(
      ours: context.policy.offer(clock: 0, using: context.cryptography), theirs: offer)
    guard exchange(&remote.agreement, with: agreement) != agreement else { return agreement }
    for (service, cause) in agreement.causes {
      context.notices.append(.notShared(service, with: remote.name, cause: cause))
    }
    context.notices += agreement.roleProblems(with: remote.name).map(Notice.accessProblem)
    updateReachableRelays()
    return agreement
  }
}
