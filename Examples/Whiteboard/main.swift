// A shared board on Apple's API alone. Every item is a resource whose name says what it is.
//   swift run EightwayWhiteboard NAME
import MultipeerConnectivity

struct Item: Codable {
  enum Kind: String, Codable { case text, drawing, photo }

  let kind: Kind
}

final class Whiteboard: NSObject, MCSessionDelegate, MCNearbyServiceAdvertiserDelegate,
  MCNearbyServiceBrowserDelegate
{
  private let session: MCSession
  private let advertiser: MCNearbyServiceAdvertiser
  private let browser: MCNearbyServiceBrowser

  init(name: String) {
    let me = MCPeerID(displayName: name)
    session = MCSession(peer: me)
    advertiser = MCNearbyServiceAdvertiser(peer: me, discoveryInfo: nil, serviceType: "whiteboard")
    browser = MCNearbyServiceBrowser(peer: me, serviceType: "whiteboard")
    super.init()
    (session.delegate, advertiser.delegate, browser.delegate) = (self, self, self)
    advertiser.startAdvertisingPeer()
    browser.startBrowsingForPeers()
  }

  func pin(_ kind: Item.Kind, from file: URL) throws {
    let name = String(decoding: try JSONEncoder().encode(Item(kind: kind)), as: UTF8.self)
    for peer in session.connectedPeers {
      session.sendResource(at: file, withName: name, toPeer: peer) { error in
        if let error { say(error.localizedDescription) }
      }
    }
  }

  // Everyone invites everyone, and everyone accepts. It ends in one session all the same.
  func browser(
    _: MCNearbyServiceBrowser, foundPeer peer: MCPeerID, withDiscoveryInfo: [String: String]?
  ) {
    browser.invitePeer(peer, to: session, withContext: nil, timeout: 30)
  }

  func advertiser(
    _: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer: MCPeerID, withContext: Data?,
    invitationHandler: @escaping (Bool, MCSession?) -> Void
  ) {
    invitationHandler(true, session)
  }

  func session(_: MCSession, peer: MCPeerID, didChange state: MCSessionState) {
    if state != .connecting { say("\(session.connectedPeers.count + 1) at the board") }
  }

  func session(
    _: MCSession, didFinishReceivingResourceWithName name: String, fromPeer peer: MCPeerID,
    at url: URL?, withError: Error?
  ) {
    guard let url, let item = try? JSONDecoder().decode(Item.self, from: Data(name.utf8)) else {
      return
    }
    let text = item.kind == .text ? try? String(contentsOf: url, encoding: .utf8) : nil
    say("\(peer.displayName) pinned a \(item.kind): \(text ?? url.path)")
  }

  func browser(_: MCNearbyServiceBrowser, lostPeer: MCPeerID) {}
  func session(_: MCSession, didReceive: Data, fromPeer: MCPeerID) {}
  func session(_: MCSession, didReceive: InputStream, withName: String, fromPeer: MCPeerID) {}
  func session(
    _: MCSession, didStartReceivingResourceWithName: String, fromPeer: MCPeerID, with: Progress
  ) {}
}

/// Peers' text must not be able to drive the terminal.
func say(_ line: String) {
  let safe = line.components(separatedBy: .controlCharacters).joined(separator: " ")
  FileHandle.standardOutput.write(Data("\(safe)\n".utf8))
}

let board = Whiteboard(name: CommandLine.arguments.dropFirst().first ?? NSUserName())
say("Type a note, or `drawing FILE`, or `photo FILE`.")
while let line = readLine() {
  let words = line.split(separator: " ", maxSplits: 1).map(String.init)
  if words.count == 2, let kind = Item.Kind(rawValue: words[0]), kind != .text {
    try board.pin(kind, from: URL(fileURLWithPath: words[1]))
  } else {
    let note = FileManager.default.temporaryDirectory.appendingPathComponent("note-\(UUID())")
    try line.write(to: note, atomically: false, encoding: .utf8)
    try board.pin(.text, from: note)
  }
}
