import EightwayClient
import EightwayPlatform
import Foundation

/// One local peer in one service. Apple's calls return at once, so each becomes a step, and the
/// steps run in the order of the calls. Everything mutable here is touched only by steps.
final class ServiceEngine: @unchecked Sendable {
  let peer: Peer
  let service: String
  let queue: DispatchQueue

  private let steps: AsyncStream<@Sendable () async -> Void>.Continuation
  private var adverts: [AdvertiseActivity] = []
  private var advertising: (advert: AdvertiseActivity, advertiser: Advertiser)?
  private var browses: [BrowseActivity] = []
  private var invitationsOut = 0
  private var browser: Browser?

  init(_ peer: Peer, service: String, queue: DispatchQueue) {
    (self.peer, self.service, self.queue) = (peer, service, queue)
    let (stream, steps) = AsyncStream.makeStream(of: (@Sendable () async -> Void).self)
    self.steps = steps
    Task { for await step in stream { await step() } }
  }

  deinit { steps.finish() }

  func then(_ step: @escaping @Sendable () async -> Void) { steps.yield(step) }

  /// Calls back after the calls so far have taken effect, and after `foundPeer` for all who are nearby.
  func tell(_ callback: @escaping @Sendable () -> Void) async {
    await withCheckedContinuation { (waiter: CheckedContinuation<Void, Never>) in
      then { [self] in
        refresh()
        queue.async {
          callback()
          waiter.resume()
        }
      }
    }
  }

  func start(_ advert: AdvertiseActivity) {
    then { [self] in
      adverts.append(advert)
      await settleAdvertising()
    }
  }

  func start(_ browse: BrowseActivity) {
    then { [self] in
      browses.append(browse)
      await settleBrowsing()
    }
  }

  /// After an advert or a watch has been stopped.
  func settle() {
    then { [self] in
      await settleAdvertising()
      await settleBrowsing()
    }
  }

  /// Browsing goes on until the invitation has ended, since apps stop as soon as they have invited.
  func invite(_ id: MCPeerID, to sessionEngine: SessionEngine, context: Data, timeout: Duration) {
    then { [self] in
      invitationsOut += 1
      await settleBrowsing()
      let (session, browser) = (try? await sessionEngine.session(in: self), browser)
      Task {
        let isConnected =
          if let session {
            (try? await browser?.invite(id.id, to: session, context: context, timeout: timeout))
              != nil
          } else { false }
        if !isConnected { await tell { sessionEngine.invitationEnded(id) } }
        then { [self] in
          invitationsOut -= 1
          await settleBrowsing()
        }
      }
    }
  }

  /// The newest advert that has not been stopped is the one that is shown.
  private func settleAdvertising() async {
    adverts.removeAll { !$0.isActive }
    guard advertising?.advert !== adverts.last else { return }
    await advertising.take()?.advertiser.stop()
    guard let advert = adverts.last else { return }
    do {
      try peer.setInfo(advert.info)
      let advertiser = try await peer.advertise(in: service, options: EightwaySettings.options)
      advertising = (advert, advertiser)
      Task {
        do {
          for try await invitation in advertiser.invitations {
            await tell { advert.invited(invitation, in: self) }
          }
        } catch { fail([advert], error) }
      }
    } catch { fail([advert], error) }
  }

  private func settleBrowsing() async {
    browses.removeAll { !$0.isActive }
    defer { refresh() }
    guard !browses.isEmpty || invitationsOut > 0 else { return await browser.take()?.stop() ?? () }
    guard browser == nil else { return }
    do {
      let started = try await peer.browse(in: service, options: EightwaySettings.options)
      browser = started
      Task {
        do {
          for try await _ in started.events { await tell {} }
        } catch {
          then { [self] in
            if browser === started { browser = nil }
            fail(browses, error)
          }
        }
      }
    } catch { fail(browses, error) }
  }

  private func refresh() {
    guard let nearby = browser?.nearby else { return }
    for browse in browses { queue.async { browse.show(nearby) } }
  }

  private func fail(_ activities: [Activity], _ error: any Error) {
    for activity in activities where activity.stop() {
      queue.async { activity.onError(MCError(from: error)) }
    }
    settle()
  }
}
