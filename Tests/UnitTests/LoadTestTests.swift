import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayWire
import Foundation
import Testing

@testable import EightwayLoadTest

@Suite struct LoadTestTests {
  func counts(sent: Int, arriving numbers: [Int]) -> Ledger.Counts {
    var ledger = Ledger(size: 2, senders: 1)
    ledger.open(from: 0, to: 1)
    for _ in 0..<sent { ledger.recordSend(by: 0) }
    for number in numbers {
      _ = ledger.recordArrival(of: TestMessage(sender: 0, number: number, due: 0), at: 1)
    }
    return ledger.counts
  }

  /// Its messages go straight to the other. The first that it sends begins a turn that lasts until
  /// it has sent 20 more.
  final class SlowPeer: LoadPeer, @unchecked Sendable {
    static let loop = LinuxPlatform.separate().loop
    nonisolated(unsafe) static var participants: [Participant] = []
    nonisolated(unsafe) static var sendsInLongTurn = 0
    let participant: Participant
    var sends = 0

    init(_ participant: Participant) {
      self.participant = participant
      Self.participants.append(participant)
      Self.loop.execute { [self] in
        self.participant.learnedOfEveryone()
        self.participant.joined()
      }
    }

    func send(_ message: UnsafeRawBufferPointer) -> Bool {
      sends += 1
      Self.loop.execute { [bytes = [UInt8](message), self] in
        let now = System.nanoseconds
        bytes.withUnsafeBytes { Self.participants[1].received($0, at: now) }
        guard Self.sendsInLongTurn == 0 else { return }
        let (before, end) = (sends, ContinuousClock.now + .seconds(5))
        while sends < before + 20, .now < end { participant.pause() }
        Self.sendsInLongTurn = sends > before ? sends - before : -1
      }
      return true
    }

    func write() {}
    func drop() {}
    func leave() { participant.left() }
  }

  @Test func sendsDoNotWaitForTheEndOfALongTurn() async throws {
    var scenario = Scenario()
    (scenario.peers, scenario.senders, scenario.rate) = (2, 1, .perSecond(100))
    scenario.duration = .seconds(2)
    let run = LoadRun(
      scenario, on: SlowPeer.loop, server: { nil }, connect: SlowPeer.init,
      onProgress: { _ in })
    let report = try await run.finish()
    #expect(SlowPeer.sendsInLongTurn >= 20 && report.generator.wasLimit)
    #expect(report.delivered == report.sent)
  }

  @Test func theLedgerTellsLostRepeatedReorderedAndInventedApart() {
    let counts = counts(sent: 6, arriving: [0, 2, 1, 1, 4, 9])
    #expect(counts.owed - counts.delivered == 2)
    #expect((counts.repeated, counts.reordered, counts.damaged) == (1, 1, 1))
  }

  @Test func aPeerIsOwedOnlyWhatIsSentBetweenItsComingAndItsLeaving() {
    var ledger = Ledger(size: 2, senders: 1)
    ledger.recordSend(by: 0)
    ledger.open(from: 0, to: 1)
    for _ in 0..<3 { ledger.recordSend(by: 0) }
    _ = ledger.recordArrival(of: TestMessage(sender: 0, number: 2, due: 0), at: 1)
    ledger.close(1)
    #expect((ledger.counts.owed, ledger.counts.delivered) == (2, 1))
  }

  @Test func aPeerThatHasBegunToLeaveIsOwedNothingByOneThatOnlyThenLearnsOfIt() {
    var ledger = Ledger(size: 2, senders: 1)
    ledger.close(1)
    ledger.open(from: 0, to: 1)
    ledger.recordSend(by: 0)
    ledger.replace(1)
    ledger.open(from: 0, to: 1)
    ledger.recordSend(by: 0)
    _ = ledger.recordArrival(of: TestMessage(sender: 0, number: 1, due: 0), at: 1)
    #expect((ledger.counts.owed, ledger.counts.delivered, ledger.counts.skipped) == (1, 1, 0))
  }

  @Test func whatASenderSentBeforeItLeftCountsWhenItArrivesAndIsLostIfItDoesNot() {
    var ledger = Ledger(size: 2, senders: 1)
    ledger.open(from: 0, to: 1)
    for _ in 0..<2 { ledger.recordSend(by: 0) }
    ledger.close(0)
    _ = ledger.recordArrival(of: TestMessage(sender: 0, number: 0, due: 0), at: 1)
    ledger.replace(0)
    ledger.open(from: 0, to: 1)
    #expect((ledger.counts.owed, ledger.counts.delivered, ledger.counts.skipped) == (2, 1, 1))
  }

  @Test func percentilesAreNeverUnderAndAtMostOnePercentOver() {
    var times = Histogram()
    for value in 1...100_000 { times.record(value * 1000) }
    for percent in [1, 50, 99, 99.9, 100] {
      #expect((percent * 1000...percent * 1010).contains(times.percentile(percent)))
    }
  }

  @Test func theShippedScenariosAreValid() throws {
    let peers = try ["classroom", "game", "event"].map { name in
      let scenario = try Scenario(file: "\(repository)/config/bench/\(name).yaml")
      try scenario.check()
      return scenario.peers
    }
    #expect(peers == [120, 256, 1000])
  }

  @Test func aScenarioTakesUnitsAndNamesTheLineOfAMistake() throws {
    let folder = Folder()
    let good = try Scenario(
      file: folder.write("peers: 1,000\r\nrate: 30 Hz\r\nsize: 1KiB\r\n".utf8, to: "a.yaml"))
    #expect((good.peers, good.rate, good.size) == (1000, .perSecond(30), 1024))
    let bad = try folder.write("peers: 8\nrate: nan\nduraton: 5s\n".utf8, to: "b.yaml")
    let lines = #expect(throws: Config.Invalid.self) { try Scenario(file: bad) }?.lines ?? []
    #expect(
      lines.count == 2 && lines[0].contains(":2: rate")
        && lines[1].contains("did you mean duration"))
  }
}
