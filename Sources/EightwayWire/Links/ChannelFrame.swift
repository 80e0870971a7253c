/// What two relays say to each other inside their channel, laid out as `PeerFrame` is.
///
/// A *feed* carries one sender's batches to the relay of some of its recipients. Types from 0xA0
/// go on the data stream, and the rest on the control stream.
package enum ChannelFrame: Frame, Hashable {
  /// 0x90
  indirect case offer(Offer)
  /// 0x91
  indirect case claim(Claim)
  /// 0x92. With the reason `moved`, the member has gone to another relay.
  case gone(Life, Reason, shortfalls: [Shortfall] = [])
  /// 0x93
  indirect case advert(ServiceType, NodeID, VersionedInfo)
  /// 0x94. About a feed that runs the other way.
  case progress(feed: Int, life: Life, acked: Int, isStuck: Bool)
  /// 0x95. How much of each sender's window may be fed, while the relay is short of memory. It
  /// names a service only to a relay with the feature `allowances`.
  case allow(bytes: Int, service: ServiceType?)
  /// 0x96. Two private sessions are one.
  case merge(ServiceType, Label, Label)
  /// 0x9C. All that the sender has, when a channel opens, and then what is news to it.
  indirect case sanctions(ServiceType, [Sanction])
  /// 0x9D. A moderator moves a member of the recipient's to that mesh, or with none kicks it.
  indirect case unseat(Life, to: Label?, by: DisplayName)
  /// 0x9E. For a member of the recipient's.
  case knock(on: Life, by: Life)
  /// 0x9F. The mirror of a feed that runs the other way was given up, so that feed is to start again.
  /// It goes only to a relay with the feature `allowances`.
  case reopen(feed: Int)
  /// 0xA0
  case open(feed: Int, sender: Life, attachment: Int)
  /// 0xA1
  case close(feed: Int)
  /// 0xA2
  case track(feed: Int, ref: Int, life: Life, floor: Int, isFirst: Bool, acked: Int)
  /// 0xA3
  case untrack(feed: Int, ref: Int)
  /// 0xA4
  case send(feed: Int, number: Int, audience: Audience, batch: Batch)
  /// 0xA5
  case flush(feed: Int)
  /// 0xA6. Part of the batch of a `send`. Only the last part's audience counts.
  case slice(feed: Int, number: Int, audience: Audience, Piece)
  /// 0x97 to 0x9B, and 0xA7
  indirect case sync(ServiceType, SyncFrame)

  package static func decode(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    let lastRef = Limits.rosterEntries - 1
    return switch type {
    case 0x90: try .offer(Offer(from: &r))
    case 0x91: try .claim(Claim(from: &r))
    case 0x92:
      try .gone(
        Life(from: &r), r.reason(),
        shortfalls: r.list(upTo: Limits.rosterEntries) { r throws(Failure) in
          try Shortfall(recipient: Life(from: &r), number: r.integer())
        })
    case 0x93: try .advert(ServiceType(r.text()), NodeID(from: &r), VersionedInfo(from: &r))
    case 0x94:
      try .progress(feed: r.integer(), life: Life(from: &r), acked: r.integer(), isStuck: r.flag())
    case 0x95:
      try .allow(bytes: r.integer(), service: r.remaining > 0 ? ServiceType(r.text()) : nil)
    case 0x96: try .merge(ServiceType(r.text()), Label(session: r.text()), Label(session: r.text()))
    case 0x9C: try .sanctions(ServiceType(r.text()), Sanction.list(from: &r, isWhole: true))
    case 0x9D: try .unseat(Life(from: &r), to: r.optionalLabel(), by: DisplayName(r.text()))
    case 0x9E: try .knock(on: Life(from: &r), by: Life(from: &r))
    case 0x9F: try .reopen(feed: r.integer())
    case 0xA0: try .open(feed: r.integer(), sender: Life(from: &r), attachment: r.integer())
    case 0xA1: try .close(feed: r.integer())
    case 0xA2:
      try .track(
        feed: r.integer(), ref: r.integer(upTo: lastRef), life: Life(from: &r), floor: r.integer(),
        isFirst: r.flag(), acked: r.integer())
    case 0xA3: try .untrack(feed: r.integer(), ref: r.integer(upTo: lastRef))
    case 0xA4:
      try .send(
        feed: r.integer(), number: r.integer(), audience: Audience(from: &r), batch: Batch(from: &r)
      )
    case 0xA5: try .flush(feed: r.integer())
    case 0xA6:
      try .slice(
        feed: r.integer(), number: r.integer(), audience: Audience(from: &r), Piece(from: &r))
    case 0x97...0x9B, 0xA7:
      try decodeSync(type: type, from: &r)
    default: nil
    }
  }

  private static func decodeSync(type: UInt8, from r: inout ByteReader) throws(Failure) -> Self? {
    let service = try ServiceType(r.text())
    return try SyncFrame.decode(type: type, from: &r).map { .sync(service, $0) }
  }

  package var isData: Bool {
    switch self {
    case .open, .close, .track, .untrack, .send, .flush, .slice, .sync(_, .page): true
    case .offer, .claim, .gone, .advert, .progress, .allow, .merge, .sync, .sanctions, .unseat,
      .knock, .reopen:
      false
    }
  }

  package func encode(to outbox: inout Outbox) {
    switch self {
    case .sync(let service, let frame): frame.encode(for: service, to: &outbox)
    case .sanctions(let service, let list):
      outbox.frame(0x9C) {
        $0.append(text: service.description)
        $0 += Sanction.encode(list, isWhole: true)
      }
    case .unseat(let life, let mesh, let moderator):
      outbox.frame(0x9D) {
        life.encode(to: &$0)
        $0.append(text: mesh?.description ?? "")
        $0.append(text: moderator.text)
      }
    case .knock(let life, let visitor):
      outbox.frame(0x9E) {
        life.encode(to: &$0)
        visitor.encode(to: &$0)
      }
    case .offer(let offer): outbox.frame(0x90, offer.encode)
    case .claim(let claim): outbox.frame(0x91, claim.encode)
    case .gone(let life, let reason, let shortfalls):
      outbox.frame(0x92) {
        life.encode(to: &$0)
        $0.append(text: reason.description)
        $0.append(integer: shortfalls.count)
        for shortfall in shortfalls {
          shortfall.recipient.encode(to: &$0)
          $0.append(integer: shortfall.number)
        }
      }
    case .advert(let service, let id, let info):
      outbox.frame(0x93) {
        $0.append(text: service.description)
        id.encode(to: &$0)
        info.encode(to: &$0)
      }
    case .progress(let feed, let life, let acked, let isStuck):
      outbox.frame(0x94) {
        $0.append(integer: feed)
        life.encode(to: &$0)
        $0.append(integer: acked)
        $0.append(flag: isStuck)
      }
    case .allow(let bytes, let service):
      outbox.frame(0x95) {
        $0.append(integer: bytes)
        if let service { $0.append(text: service.description) }
      }
    case .merge(let service, let first, let second):
      outbox.frame(0x96) {
        for text in [service.description, first.description, second.description] {
          $0.append(text: text)
        }
      }
    case .open(let feed, let sender, let attachment):
      outbox.frame(0xA0) {
        $0.append(integer: feed)
        sender.encode(to: &$0)
        $0.append(integer: attachment)
      }
    case .reopen(let feed): outbox.frame(0x9F) { $0.append(integer: feed) }
    case .close(let feed): outbox.frame(0xA1) { $0.append(integer: feed) }
    case .track(let feed, let ref, let life, let floor, let isFirst, let acked):
      outbox.frame(0xA2) {
        $0.append(integer: feed)
        $0.append(integer: ref)
        life.encode(to: &$0)
        $0.append(integer: floor)
        $0.append(flag: isFirst)
        $0.append(integer: acked)
      }
    case .untrack(let feed, let ref):
      outbox.frame(0xA3) {
        $0.append(integer: feed)
        $0.append(integer: ref)
      }
    case .send(let feed, let number, let audience, let batch):
      outbox.frame(0xA4, ending: batch.bytes) {
        $0.append(integer: feed)
        $0.append(integer: number)
        audience.encode(to: &$0)
      }
    case .flush(let feed): outbox.frame(0xA5) { $0.append(integer: feed) }
    case .slice(let feed, let number, let audience, let piece):
      outbox.frame(0xA6, ending: piece.bytes) {
        $0.append(integer: feed)
        $0.append(integer: number)
        audience.encode(to: &$0)
        piece.encodeHeader(to: &$0)
      }
    }
  }
}

/// A recipient that had not acknowledged up to `number` when its sender left.
package struct Shortfall: Hashable, Sendable {
  package let recipient: Life
  package let number: Int

  package init(recipient: Life, number: Int) {
    self.recipient = recipient
    self.number = number
  }
}
