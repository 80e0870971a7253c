import EightwayWire

/// What a relay's channel carries for keeping, besides requests.
extension RemoteRelay {
  /// Goes ahead of live traffic: the clock of keys, and now and then a piece, so that copying
  /// never stops altogether.
  func serveStoresFirst(now: Instant) {
    for store in stores {
      // Also to a box that has not said that it keeps the service: it may be opening its store.
      if exchange(&store.writesTold, with: store.service.ownWrites) != store.service.ownWrites {
        send(.sync(store.service.type, .clock(version: store.service.versions.reading(at: now))))
      }
      if store.isFaulty != nil, now >= store.lastServed + .seconds(1) { _ = serve(store, now: now) }
    }
  }

  /// Takes the room that live traffic has left.
  func serveStores(now: Instant) {
    while stores.count(where: { serve($0, now: now) }) > 0 {}
  }

  private func serve(_ store: RemoteStore, now: Instant) -> Bool {
    [false, true].count { isFile in
      guard let (page, offset) = store[isFile: isFile].outgoing, hasRoom() else { return false }
      let piece = Piece(of: page, at: offset, count: cut(page.count - offset))
      send(.sync(store.service.type, .page(isFile: isFile, piece)))
      store[isFile: isFile].outgoing = piece.isLast ? nil : (page, piece.end)
      (store[isFile: isFile].isAnswering, store.lastServed) = (!piece.isLast, now)
      return true
    } > 0
  }
}
