import EightwayPeerCore
import EightwayRouter
import EightwayTestKit
import EightwayWire
import Testing

extension Policy {
  /// A teacher who moderates, and a pupil as `change` makes it.
  fileprivate static func school(keeps: Bool = false, _ change: (inout Rights) -> Void = { _ in })
    -> Policy
  {
    var (teacher, pupil) = (Rights(), Rights())
    teacher.mayModerate = true
    change(&pupil)
    return .chat {
      ($0.keys, $0.keep) = ([key(1)], keeps ? KeepPolicy() : nil)
      $0.roles = [try! RoleName("teacher"): teacher, try! RoleName("pupil"): pupil]
    }
  }
}

extension World {
  fileprivate func pass(
    _ role: String, _ name: String?, in sessions: [String] = ["lobby"], expiry: Int? = nil
  ) -> PassClaims {
    try! PassClaims(
      id: PassID(random.next()), service: ServiceType("chat"), role: RoleName(role),
      sessions: sessions.map(Wildcard.init),
      name: name.map(DisplayName.init(_:)), expiry: expiry)
  }

  /// Each time with a new identity.
  @discardableResult
  fileprivate func seat(
    _ pass: PassClaims, in path: String = "chat", at relay: Int = 0, isRaw: Bool = false
  ) -> SimSeat {
    let peer = addPeer("chosen", key: key(1), pass: pass, at: [relay])
    peer.ignoresRights = isRaw
    if isRaw { audit.access.unruly.insert(peer.id) }
    defer { settle() }
    return peer.join(path)
  }

  /// The reason, if it fails.
  @discardableResult
  fileprivate func have(
    _ moderator: SimSeat, _ action: ModerationRequest.Action,
    _ target: some CustomStringConvertible, mesh: String = ""
  ) -> String? {
    var outcome: String? = "no answer"
    moderator.moderate(ModerationRequest(action, target.description, mesh: mesh)) { failure, _ in
      outcome = failure?.reason.description
    }
    run(for: .milliseconds(500))
    return outcome
  }
}

@Suite struct PassTests {
  @Test func aPassGivesItsNameAndItsRoleAndOnlyItsSessions() {
    scenario(.school()) { world in
      let (teacher, pass) = (world.seat(world.pass("teacher", nil)), world.pass("pupil", "Jun"))
      let pupil = world.seat(pass)
      #expect(teacher.names == ["Jun"] && teacher.view[pupil.life]?.record.fields.pass == pass.id)
      let shown = pupil.view[teacher.life]?.record
      #expect(shown?.fields.role?.description == "teacher" && shown?.fields.pass == nil)
      #expect(world.seat(pass, in: "chat/staff").core.ending?.reason == .forbidden)
    }
  }

  @Test func aClientThatIgnoresItsRightsIsToldAndLosesOnlyWhatIsForbidden() {
    scenario(.school { $0.topics = .topics([.none]) }) { world in
      let (teacher, pupil) = (
        world.seat(world.pass("teacher", nil)), world.seat(world.pass("pupil", nil), isRaw: true)
      )
      // It does not hear the first answer, so the relay must not hold the substitute for it.
      pupil.peer.wire?.down.isStalled = true
      teacher.peer.wire?.up.isStalled = true
      for topic in ["", "announce", ""] { pupil.send("on \(topic)", topic: topic) }
      pupil.send("lost", topic: "announce", reliable: false)
      world.run(for: .milliseconds(100))
      pupil.peer.redial()
      pupil.flush()
      world.run(for: .milliseconds(100))
      teacher.peer.wire?.resume()
      world.run(for: .seconds(1))
      #expect(teacher.texts == ["on ", "on "] && pupil.story == ["1 forbidden"])
      #expect(
        pupil.flushes.map { $0?.reason } == [.forbidden] && world.router?.drops[.forbidden] == 3)
    }
  }

  @Test(arguments: [false, true])
  func aRateSlowsASenderAndLosesNothing(isRaw: Bool) {
    scenario(.school { $0.rates.messages = 5 }) { world in
      let (teacher, pupil) = (
        world.seat(world.pass("teacher", nil)), world.seat(world.pass("pupil", "Jun"), isRaw: isRaw)
      )
      for text in texts(0..<60) { pupil.send(text) }
      world.run(for: .seconds(4))
      teacher.send("heard")
      world.settle()
      // One large batch waits whole, and its sender is not read meanwhile.
      #expect(teacher.texts.count == (isRaw ? 0 : 26) && pupil.texts == ["heard"])
      world.run(for: .seconds(8))
      #expect(teacher.texts == texts(0..<60))
    }
  }

  @Test func newIdentitiesAreNoWayRoundTheRateOfANamedPass() {
    scenario(.school { $0.rates.messages = 5 }) { world in
      let (teacher, pass) = (world.seat(world.pass("teacher", nil)), world.pass("pupil", "Jun"))
      for _ in 0..<4 {
        let pupil = world.seat(pass, isRaw: true)
        for text in texts(0..<10) { pupil.send(text, reliable: false) }
        world.settle()
      }
      #expect(teacher.texts.count == 11 && world.router?.drops[.overRate] == 29)
      #expect(world.seat(pass).core.ending?.reason == .full)
    }
  }

  @Test func signalsAreNoWayToHideFromATeacherOrToFloodOrBreakHerClient() {
    scenario(.school { ($0.topics, $0.rates.messages) = (.topics([try! Topic("chat")]), 1000) }) {
      world in
      let teacher = world.seat(world.pass("teacher", nil))
      let raw = RawPeer.attached(
        to: world,
        credential: Credential(world.pass("pupil", "Jun"), under: key(1), using: ToyCryptography()))
      raw.join()
      raw.send(.track(slot: 1, ref: 0, life: teacher.life, floor: 0, isFirst: true))
      let padding =
        Signal.done(id: 1).bytes + [UInt8](repeating: 0, count: Limits.messageBytes - 3000)
      let streams = (1...450).map { Signal.open(id: $0, size: nil, name: "").bytes }
      let files = (1...2500).map { Signal.open(id: $0, size: 1, name: "").bytes }
      for (number, signals) in zip(1..., [[Signal.refuse.bytes], [padding] + streams, files]) {
        var batch = Batch(topic: .none, kind: .signals)
        for signal in signals { signal.withUnsafeBytes { batch.append($0) } }
        raw.send(.send(slot: 1, number: number, audience: .listed([0]), batch: batch))
      }
      #expect(teacher.names == ["Jun"] && teacher.peer.dials == 1 && teacher.transfers.isEmpty)
      world.run(for: .seconds(2))
      #expect(!teacher.transfers.isEmpty && raw.closing == nil)
    }
  }

  @Test func onlyOneReceiptIsKeptForEachReaderOfAFileThatIsThere() {
    scenario(.school(keeps: true) { $0.topics = .topics([]) }) { world in
      let file = world.seat(world.pass("teacher", nil)).share(10)
      let raw = RawPeer.attached(
        to: world,
        credential: Credential(world.pass("pupil", "Jun"), under: key(1), using: ToyCryptography()))
      raw.join()
      for (number, id) in zip(1..., [file, file, String(repeating: "0", count: 48) + "-1-0"]) {
        raw.send(
          .store(.note(slot: 1, Note(.receipt))),
          .send(
            slot: 1, number: number, audience: .listed([]), batch: Batch([], topic: try! Topic(id)))
        )
      }
      world.run(for: .seconds(4))
      #expect(world.relays[0].disk.contents.entries.map(\.note.kind) == [.file, .receipt])
    }
  }

  @Test func aBanIsTakenFromABoxHoweverManyHaveBeenLifted() {
    network(chain(of: 2), [.school()]) { world in
      let head = world.seat(world.pass("teacher", nil, in: ["lobby"] + (1..<32).map(String.init)))
      // So that the list is not saved after each change.
      for relay in world.relays { relay.diskDelay = .milliseconds(100) }
      for number in 0..<260 as Range<UInt64> {
        for action in [ModerationRequest.Action.ban, .unban] {
          head.moderate(ModerationRequest(action, PassID(number).description))
        }
        world.settle()
      }
      let pass = world.pass("pupil", "Jun")
      #expect(
        world.have(head, .ban, pass.id) == nil
          && world.seat(pass, at: 1).core.ending?.reason == .banned)
    }
  }

  @Test func boxesWhoseRolesDifferSaySo() {
    network(chain(of: 2), [.school(), .school { $0.maySendFiles = false }]) { world in
      #expect(
        world.router?.status(listing: 0).accessProblems.first?.contains("other roles for chat")
          == true)
      world.relays[1].reload { $0 = Policy.school().linked }
      world.settle()
      #expect(world.router?.status(listing: 0).accessProblems == [])
    }
  }

  @Test func aReloadChangesRightsInPlaceAndEndsWhatTheyNoLongerAllow() {
    scenario(.school()) { world in
      let pupil = world.seat(world.pass("pupil", nil))
      let alone = pupil.peer.join(.unnamed)
      world.settle()
      world.relays[0].reload {
        $0 = .school { ($0.topics, $0.mayMeetPrivately) = (.nothing, false) }
      }
      world.settle()
      #expect(pupil.send("no")?.reason == .forbidden && pupil.isSeated && pupil.peer.dials == 1)
      #expect(alone.core.ending?.reason == .forbidden)
      world.relays[0].reload {
        $0.services?[pupil.session.service]?.roles[try! RoleName("pupil")] = nil
      }
      world.settle()
      #expect(pupil.peer.refusal?.reason == .forbidden && world.router?.memberCount == 0)
    }
  }

  @Test func aPassEndsWhenItExpiresEvenWhileItsHolderIsAway() {
    scenario(.school()) { world in
      let expiry = world.relays[0].dateAtStart / 1000 + 5
      let teacher = world.seat(world.pass("teacher", nil))
      let pupils = ["here", "away"].map { world.seat(world.pass("pupil", $0, expiry: expiry)) }
      pupils[1].peer.goAway()
      world.run(for: .seconds(4))
      #expect(teacher.story == [])
      world.run(for: .seconds(2))
      #expect(
        teacher.story == ["here expired", "away expired"]
          && pupils[0].peer.refusal?.reason == .expired)
    }
  }

  @Test func aKickedLifeStaysOutOnEveryBoxAndANewOneIsLetIn() {
    network(chain(of: 2), [.school()]) { world in
      let (teacher, pass) = (world.seat(world.pass("teacher", nil)), world.pass("pupil", "Jun"))
      let pupil = world.seat(pass, at: 1)
      pupil.peer.goAway()
      #expect(world.have(teacher, .kick, pupil.id) == nil && teacher.story == ["Jun kicked"])
      pupil.peer.relays = [0]
      pupil.peer.comeBack()
      world.run(for: .seconds(1))
      #expect(pupil.core.ending?.reason == .kicked && world.seat(pass).isSeated)
    }
  }

  @Test func aKickedLifeThatARestartedBoxLetsBackIsSeen() {
    scenario(.school()) { world in
      let teacher = world.seat(world.pass("teacher", nil))
      let pupil = world.seat(world.pass("pupil", "Jun"))
      pupil.peer.goAway()
      #expect(world.have(teacher, .kick, pupil.id) == nil && teacher.core.roster.isEmpty)
      world.relays[0].kill()
      world.relays[0].start()
      pupil.peer.comeBack()
      world.run(for: .seconds(3))
      #expect(pupil.isSeated && teacher.core.roster.count == 1)
    }
  }

  @Test func aBanHoldsForThePassReachesABoxThroughAThirdAndOutlastsRestarts() {
    network(chain(of: 3), [.school()]) { world in
      world.relays[2].kill()
      let (teacher, pass) = (world.seat(world.pass("teacher", nil)), world.pass("pupil", "Jun"))
      let pupil = world.seat(pass, at: 1)
      pupil.leave()
      world.settle()
      #expect(world.have(teacher, .ban, "@Jun") == nil)
      for relay in world.relays { relay.kill() }
      for relay in world.relays.dropFirst() { relay.start() }
      world.run(for: .seconds(2))
      #expect(world.seat(pass, at: 2).core.ending?.reason == .banned)
      world.relays[0].start()
      world.run(for: .seconds(2))
      #expect(world.have(teacher, .unban, pass.id) == nil && world.seat(pass, at: 2).isSeated)
    }
  }

  @Test func aModeratorActsOnlyInTheSessionsOfItsPass() {
    scenario(.school()) { world in
      let head = world.seat(world.pass("teacher", "Head", in: ["*"]))
      let teacher = world.seat(world.pass("teacher", "Park"))
      let pass = world.pass("pupil", "Jun", in: ["lobby", "club"])
      let pupil = world.seat(pass, in: "chat/club", isRaw: true)
      #expect(world.have(pupil, .ban, teacher.id) == "forbidden")
      #expect(world.have(teacher, .kick, pupil.id) == "unknown_peer")
      #expect(world.have(teacher, .ban, pupil.id) == "forbidden")
      #expect(world.have(teacher, .ban, pass.id) == nil && pupil.isSeated)
      #expect(world.seat(pass).core.ending?.reason == .banned)
      #expect(world.have(head, .ban, pass.id) == nil && pupil.core.ending?.reason == .banned)
      world.have(teacher, .unban, pass.id)
      #expect(world.have(teacher, .unban, pass.id) == "forbidden" && !world.seat(pass).isSeated)
      #expect(world.have(teacher, .ban, teacher.id) == "invalid")
    }
  }

  @Test func aMutedPeerIsStillSentAFileButItsOwnEnds() throws {
    try scenario(.school(), flow: .small) { world in
      let (teacher, pupil) = (
        world.seat(world.pass("teacher", nil)), world.seat(world.pass("pupil", "Jun"), isRaw: true)
      )
      let own = try pupil.transfer(100_000, to: teacher.id)
      own.isPaused = true
      world.settle()
      world.have(teacher, .mute, pupil.id)
      own.isPaused = false
      pupil.peer.setInfo(["status": "unheard"])
      let handout = try teacher.transfer(50_000, as: .file, to: pupil.id)
      pupil.send("unheard")
      world.run(for: .seconds(5))
      #expect(handout.isWhole && teacher.texts == [] && teacher.info(of: pupil) == [:])
      #expect(
        teacher.transfers.first { $0.plan.number == own.plan.number }?.failure?.reason == .forbidden
      )
    }
  }

  @Test func aPeerIsMovedOnAnotherBoxWithoutLosingAMessage() {
    network(chain(of: 2), [.school()]) { world in
      let (teacher, pupil) = (
        world.seat(world.pass("teacher", nil)), world.seat(world.pass("pupil", "Jun"), at: 1)
      )
      teacher.send("before")
      #expect(world.have(teacher, .move, pupil.id, mesh: "red") == nil)
      teacher.send("after")
      world.settle()
      #expect(pupil.mesh?.description == "red" && teacher.view[pupil.life]?.mesh == pupil.mesh)
      #expect(pupil.story == ["before", "after"])
    }
  }

  @Test func whatIsForgottenGoesFromEveryBoxAndItsBatchMatesStay() {
    network(chain(of: 3), [.school(keeps: true)]) { world in
      let (teacher, pupil) = (
        world.seat(world.pass("teacher", nil)), world.seat(world.pass("pupil", "Jun"))
      )
      let follower = teacher.history()
      for text in ["fine", "rude", "also fine"] { pupil.send(text) }
      let file = pupil.share(1000)
      world.run(for: .seconds(1))
      world.relays[2].kill()
      for case .message(let id, _, let bytes) in follower.items
      where bytes.contains(Array("rude".utf8)) {
        #expect(
          world.have(teacher, .forget, id) == nil && world.have(teacher, .forget, file) == nil)
      }
      for relay in world.relays.dropFirst() { relay.kill() }
      for relay in world.relays { relay.start() }
      world.run(for: .seconds(3))
      #expect(follower.story == ["fine", "rude", "also fine", "file", "forgotten", "forgotten"])
      for (number, relay) in world.relays.enumerated() {
        let reader = world.seat(world.pass("pupil", nil), at: number).history()
        world.run(for: .seconds(1))
        #expect(reader.story == ["fine", "also fine", "forgotten", "forgotten"])
        #expect(relay.disk.contents.files.isEmpty)
        #expect(!relay.disk.contents.entries.contains { $0.record.contains(Array("rude".utf8)) })
      }
    }
  }

  @Test(arguments: [0, 1])
  func aLifeInAPrivateSessionIsNoWayInForAnyoneWhoIsNotExpected(relay: Int) {
    network(chain(of: 2)) { world in
      let (host, guest) = (App("host", in: world, at: relay), App("guest", in: world))
      world.connect(host, guest)
      guest.session.leave()
      world.settle()
      // A stranger, and then the guest itself, try the number that the invitation gave.
      for signer in [nil, guest.session.peer.signer] {
        let raw = RawPeer.attached(to: world, signer: signer)
        raw.join { ($0.session, $0.known) = (.unnamed, [host.session.life]) }
        raw.send(.merge(slot: 1, lives: [host.session.life]))
        world.run(for: .seconds(1))
        #expect(
          host.session.names == []
            && !raw.frames.contains { if case .member = $0 { true } else { false } })
      }
    }
  }
}
