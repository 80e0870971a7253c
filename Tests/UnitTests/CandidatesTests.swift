import EightwayPlatform
import EightwayWire
import Testing

@testable import EightwayClient

@Suite struct CandidatesTests {
  let a = Address(host: "a", port: 1)
  let b = Address(host: "b", port: 1)
  let low = NodeID(high: 1, low: 1)
  let high = NodeID(high: 2, low: 2)
  let down = Failure(.unreachable, "refused")

  func at(_ milliseconds: Int) -> Instant { .zero + .milliseconds(milliseconds) }

  @Test func givenAddressesAreTriedInOrderAndASilentOneDelaysTheNextOnlyBriefly() {
    var candidates = Candidates([b, a])
    let tries = [0, 499, 500].map { candidates.next(now: at($0)) }
    #expect(tries == [b, nil, a])
  }

  @Test func withNoNetworkItDialsRarelyAndAChangeEndsTheWait() {
    var candidates = Candidates([a])
    candidates.hasNetwork = false
    #expect(candidates.next(now: .zero) == a)
    candidates.failed(a, down, jitter: 0, now: .zero)
    #expect(candidates.nextDeadline == at(10_000))
    candidates.startOver(stillDialling: [])
    #expect(candidates.next(now: at(1)) == a)
  }

  @Test func aRelayKnownOnlyByItsAdvertIsNotDialledOnceThatHasGone() {
    var candidates = Candidates([])
    let advert = Address(host: "Hall A", port: 0)
    candidates.found(low, at: advert, key: "hall", now: .zero)
    #expect(candidates.next(now: at(200)) == advert)
    _ = candidates.welcomed(by: low, at: advert, now: at(200))
    candidates.disconnected(down, mayRetry: true, jitter: 0, now: at(9000))
    candidates.lost(key: "hall")
    #expect(candidates.nextDeadline == .never)
  }

  @Test func aDeadRelayIsRetriedAtLeastOnceASecondButNotInASpin() {
    var candidates = Candidates([a])
    var times: [Instant] = [.zero]
    for _ in 0..<100 {
      #expect(candidates.next(now: times.last!) == a)
      candidates.failed(a, down, jitter: 1, now: times.last!)
      times.append(candidates.nextDeadline)
    }
    let waits = zip(times.dropFirst(), times).map { $0 - $1 }
    #expect(waits.max() == .seconds(1) && waits.last == .seconds(1))
    #expect(candidates.refusal(now: times.last!) == nil)
  }

  @Test func aLostRelayGetsTheFirstTry() {
    var candidates = Candidates([a, b])
    _ = candidates.welcomed(by: low, at: b, now: at(0))
    candidates.disconnected(down, mayRetry: true, jitter: 0, now: at(60_000))
    #expect(candidates.next(now: at(60_000)) == b)
  }

  @Test func theClientGivesUpOnlyWhenEveryRelayHasRefused() {
    var candidates = Candidates([a, b])
    candidates.refused(at: a, by: low, Failure(.badKey, "no"), now: at(0))
    #expect(candidates.refusal(now: at(0)) == nil)
    #expect(candidates.next(now: at(0)) == b)
    candidates.refused(at: b, by: high, Failure(.badKey, "no"), now: at(0))
    #expect(candidates.refusal(now: at(0)) == Failure(.badKey, "relay a:1: no"))
  }

  @Test func theLowestIDIsPreferredAndMovedTo() {
    var candidates = Candidates([])
    candidates.found(high, at: a, key: "a", now: at(0))
    #expect(candidates.next(now: at(200)) == a)
    let tookFirst = candidates.welcomed(by: high, at: a, now: at(200))
    #expect(tookFirst && candidates.nextDeadline == .never)

    candidates.found(low, at: b, key: "b", now: at(5000))
    #expect(candidates.next(now: at(5000)) == b)
    let moved = candidates.welcomed(by: low, at: b, now: at(5000))
    #expect(moved && candidates.nextDeadline == .never)
  }

  @Test func aClientReturnsToItsFirstAddressUnlessThatRelayIsLinkedToItsOwn() {
    var candidates = Candidates([a, b])
    _ = candidates.welcomed(by: low, at: b, now: at(0))
    candidates.linked = [high]
    #expect(candidates.next(now: at(0)) == a)
    let movedWhileLinked = candidates.welcomed(by: high, at: a, now: at(0))
    #expect(!movedWhileLinked && candidates.nextDeadline == .never)

    candidates.linked = []
    #expect(candidates.next(now: at(1000)) == a)
    let moved = candidates.welcomed(by: high, at: a, now: at(1000))
    #expect(moved)
  }

  @Test func anAdvertThatLiesAboutItsIDLuresNobodyAway() {
    var candidates = Candidates([])
    candidates.found(low, at: a, key: "a", now: at(0))
    _ = candidates.welcomed(by: low, at: a, now: at(0))
    candidates.found(NodeID(high: 0, low: 0), at: b, key: "b", now: at(0))
    let moved = candidates.welcomed(by: high, at: b, now: at(1000))
    #expect(!moved && candidates.nextDeadline == .never)
  }

  @Test func theLastRelayIsStillDialledOnceItsAdvertHasGone() {
    var candidates = Candidates([])
    candidates.found(low, at: a, key: "a", now: at(0))
    _ = candidates.welcomed(by: low, at: a, now: at(200))
    candidates.disconnected(down, mayRetry: true, jitter: 0, now: at(60_000))
    candidates.lost(key: "a")
    #expect(candidates.next(now: at(61_000)) == a)
  }

  @Test func aRelayThatAStoppingOneNamesIsTriedButNeverKeepsARefusedClientGoing() {
    var candidates = Candidates([a])
    _ = candidates.welcomed(by: low, at: a, now: at(0))
    candidates.suggest([Address(host: "127.0.0.1", port: 2)])
    candidates.disconnected(down, mayRetry: true, jitter: 0, now: at(10))
    #expect(candidates.next(now: at(10)) == Address(host: "a", port: 2))

    candidates.refused(at: a, by: low, Failure(.badKey, "no"), now: at(20))
    #expect(candidates.refusal(now: at(20))?.reason == .badKey)
  }

  @Test func aRelayThatRefusedIsAskedAgainOnceTheOtherIsLost() {
    var candidates = Candidates([a, b])
    candidates.refused(at: a, by: low, Failure(.badKey, "no"), now: at(0))
    _ = candidates.welcomed(by: high, at: b, now: at(0))
    #expect(candidates.nextDeadline == at(20_000))
    candidates.disconnected(down, mayRetry: true, jitter: 0, now: at(1000))
    #expect(candidates.next(now: at(1000)) == a)
  }

  @Test func aBetterRelayThatKeepsRefusingIsAskedEverMoreRarely() {
    var candidates = Candidates([a, b])
    _ = candidates.welcomed(by: high, at: b, now: at(0))
    let waits = (0..<6).map { _ in
      candidates.refused(at: a, by: low, Failure(.unknownService, "no"), now: at(0))
      return candidates.nextDeadline
    }
    #expect(waits == [40, 80, 160, 320, 640, 640].map { at($0 * 1000) })
  }

  @Test func aRelayThatGaveTheSeatToAnotherCopyIsNotAskedAgainMeanwhile() {
    var candidates = Candidates([a, b])
    candidates.refused(at: a, by: low, Failure(.superseded, "no"), now: at(0))
    _ = candidates.welcomed(by: high, at: b, now: at(0))
    #expect(candidates.nextDeadline == .never)
  }

  @Test func ofBoxesWithOneIDTheLowestNameIsMovedToUnlessTheyAreLinked() {
    var candidates = Candidates([])
    let twin = Address(host: "c", port: 1)
    for address in [a, b] {
      candidates.found(low, named: "pi #2", at: address, key: address.host, now: at(0))
    }
    _ = candidates.welcomed(by: low, at: b, now: at(0))
    #expect(candidates.nextDeadline == .never)
    candidates.found(low, named: "pi", at: twin, key: "c", now: at(0))
    candidates.linked = [low]
    #expect(candidates.nextDeadline == .never)
    candidates.linked = []
    #expect(candidates.next(now: at(1000)) == twin)
  }

  @Test func aLinkLocalNeighbourIsDialledInTheClientsOwnZone() {
    let own = Address(host: "fe80::1%wlan0", port: 1)
    var candidates = Candidates([own])
    _ = candidates.welcomed(by: low, at: own, now: at(0))
    candidates.suggest([Address(host: "fe80::2%7", port: 2)])
    candidates.disconnected(down, mayRetry: true, jitter: 0, now: at(10))
    #expect(candidates.next(now: at(10)) == Address(host: "fe80::2%wlan0", port: 2))
  }

  @Test func aDaemonThatAdvertisesIsUnansweredUntilADialFails() {
    var candidates = Candidates([], mayHost: true)
    let (hosted, daemon) = (Address(host: "10.0.0.1", port: 1), Address(host: "10.0.0.2", port: 1))
    candidates.guess(Address(host: "127.0.0.1", port: 1), isHosted: false)
    candidates.found(NodeID(high: 1, low: 1), at: hosted, key: "app", isHosted: true, now: .zero)
    #expect(!candidates.hasUnansweredDaemon)
    candidates.found(NodeID(high: 2, low: 2), at: daemon, key: "box", now: .zero)
    #expect(candidates.hasUnansweredDaemon)
    candidates.failed(daemon, Failure(.unreachable, "refused"), jitter: 0, now: .zero)
    #expect(!candidates.hasUnansweredDaemon)
  }
}
