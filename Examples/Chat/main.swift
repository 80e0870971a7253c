// A chat on Apple's API alone.   swift run EightwayChat NAME
import MultipeerConnectivity

final class Chat: NSObject {
  private let session: MCSession
  private let advertiser: MCNearbyServiceAdvertiser
  private let browser: MCNearbyServiceBrowser
  private let lock = NSLock()
  private var nearby: [MCPeerID] = []
  private var invitations: [(Bool, MCSession?) -> Void] = []

  init(name: String) {
    let me = MCPeerID(displayName: name)
    session = MCSession(peer: me)
    advertiser = MCNearbyServiceAdvertiser(peer: me, discoveryInfo: nil, serviceType: "chat")
    browser = MCNearbyServiceBrowser(peer: me, serviceType: "chat")
    super.init()
    (session.delegate, advertiser.delegate, browser.delegate) = (self, self, self)
    advertiser.startAdvertisingPeer()
    browser.startBrowsingForPeers()
  }

  func perform(_ line: String) throws {
    lock.lock()
    defer { lock.unlock() }
    let argument = String(line.drop { $0 != " " }.dropFirst())
    switch line.prefix(while: { $0 != " " }) {
    case "/who":
      say(
        "nearby: \(nearby.map(\.displayName)), connected: \(session.connectedPeers.map(\.displayName))"
      )
    case "/invite":
      for peer in nearby where argument.isEmpty || peer.displayName == argument {
        browser.invitePeer(peer, to: session, withContext: nil, timeout: 30)
      }
    case "/yes", "/no":
      invitations.popLast()?(line == "/yes", session)
    case "/send":
      let file = URL(fileURLWithPath: argument)
      for peer in session.connectedPeers {
        session.sendResource(at: file, withName: file.lastPathComponent, toPeer: peer) { error in
          if let error { say(error.localizedDescription) }
        }
      }
    default:
      try session.send(Data(line.utf8), toPeers: session.connectedPeers, with: .reliable)
    }
  }
}

extension Chat: MCNearbyServiceBrowserDelegate, MCNearbyServiceAdvertiserDelegate {
  func browser(
    _: MCNearbyServiceBrowser, foundPeer peer: MCPeerID, withDiscoveryInfo: [String: String]?
  ) {
    lock.withLock { nearby.append(peer) }
    say("\(peer.displayName) is nearby")
  }

  func browser(_: MCNearbyServiceBrowser, lostPeer peer: MCPeerID) {
    lock.withLock { nearby.removeAll { $0 == peer } }
  }

  func advertiser(
    _: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peer: MCPeerID, withContext: Data?,
    invitationHandler: @escaping (Bool, MCSession?) -> Void
  ) {
    lock.withLock { invitations.append(invitationHandler) }
    say("\(peer.displayName) invites you: /yes or /no")
  }
}

extension Chat: MCSessionDelegate {
  func session(_: MCSession, peer: MCPeerID, didChange state: MCSessionState) {
    say("\(peer.displayName) is \(["not connected", "connecting", "connected"][state.rawValue])")
  }

  func session(_: MCSession, didReceive data: Data, fromPeer peer: MCPeerID) {
    say("\(peer.displayName): \(String(decoding: data, as: UTF8.self))")
  }

  func session(
    _: MCSession, didFinishReceivingResourceWithName name: String, fromPeer peer: MCPeerID,
    at url: URL?, withError error: Error?
  ) {
    say("\(peer.displayName) sent \(name): \(url?.path ?? error?.localizedDescription ?? "")")
  }

  func session(
    _: MCSession, didStartReceivingResourceWithName: String, fromPeer: MCPeerID, with: Progress
  ) {}
  func session(_: MCSession, didReceive: InputStream, withName: String, fromPeer: MCPeerID) {}
}

/// Peers' text must not be able to drive the terminal.
func say(_ line: String) {
  let safe = line.components(separatedBy: .controlCharacters).joined(separator: " ")
  FileHandle.standardOutput.write(Data("\(safe)\n".utf8))
}

let chat = Chat(name: CommandLine.arguments.dropFirst().first ?? NSUserName())
say("Type to talk, or /who, /invite [NAME], /yes, /no, /send FILE.")
while let line = readLine() {
  do { try chat.perform(line) } catch { say(error.localizedDescription) }
}
