// Everyone shares their free hours, and sees those that suit all.   swift run EightwaySchedule 9 10 14
import EightwayClient
import Foundation

let mine = Set(CommandLine.arguments.dropFirst().compactMap { Int($0) })
var theirs: [PeerID: Set<Int>] = [:]
let session = try await Peer(name: NSUserName()).join("schedule")

for try await event in session.events {
  switch event {
  case .joined(let member):
    // Telling each newcomer is all that it takes for those who come late. One may have left already.
    try? await session.send(JSONEncoder().encode(mine), topic: "free", to: .peers([member.id]))
    continue
  case .message(let message):
    theirs[message.sender.id] = try? JSONDecoder().decode(Set<Int>.self, from: message.data)
  case .left(let member, _):
    theirs[member.id] = nil
  default:
    continue
  }
  let common = theirs.values.reduce(mine) { $0.intersection($1) }
  FileHandle.standardOutput.write(
    Data("free for all \(theirs.count + 1): \(common.sorted())\n".utf8))
}
