import EightwayWire

/// Who here knew of a member before a change, so that afterwards each can be told what differs.
struct Announcement {
  private let member: Member
  /// With what each has been told that it may send the member.
  private let before: [(other: Member, reach: Reach)]

  init(of member: Member) {
    self.member = member
    before = member.roster.map { ($0, $0.reach(to: member)) }
  }

  init(ofNewcomer member: Member) {
    self.member = member
    before = []
  }

  /// Updates rosters, and returns the members whose tracks are then to be bound again.
  func tellRosters() -> [Member] {
    var told = Dictionary(uniqueKeysWithValues: before.map { ($0.other.life, $0.reach) })
    let isChanged = exchange(&member.announced, with: member.record) != member.announced
    let roster = member.roster
    for other in roster {
      let wasTold = told.removeValue(forKey: other.life) == other.reach(to: member)
      if isChanged || !wasTold { other.introduce(member) }
    }
    let strangers = before.map(\.other).filter { told[$0.life] != nil }
    for other in strangers {
      other.tell(left: member.life, because: member.isShadowed ? .replaced : .moved)
    }
    return roster + strangers
  }

  func bindTracks(with others: [Member]) {
    for other in others {
      other.origin?.found(member)
      member.origin?.found(other)
    }
  }

  /// Tells other relays, then rosters, and only then lets messages flow.
  func make(in context: Context) {
    Self.publish(member, in: context)
    bindTracks(with: tellRosters())
  }

  static func publish(_ member: Member, in context: Context) {
    let claim = member.host == nil ? member.claim : nil
    var old = exchange(&member.published, with: claim)
    guard old != claim else { return }
    let service = member.session.id.service
    guard let claim else { return context.broadcast(.gone(member.life, .moved), about: service) }
    old?.record.info = claim.record.info
    for remote in context.remotes where remote.shares(service) {
      remote.claim(member, mayWait: old == claim)
    }
  }
}
