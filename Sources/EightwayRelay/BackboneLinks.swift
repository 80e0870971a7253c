import EightwayPlatform
import EightwayRouter

/// A backbone, and the dialling of the relays that it finds.
struct BackboneLinks {
  let plan: BackbonePlan
  let backbone: any Backbone
  let dialler: LinkDialler

  init(
    _ plan: BackbonePlan, over backbone: any Backbone, router: Router, loop: any EventLoop,
    log: RelayLog, onChange: @escaping () -> Void
  ) {
    (self.plan, self.backbone) = (plan, backbone)
    dialler = LinkDialler(router: router, loop: loop, leafDial: backbone.dial)
    (dialler.onChange, dialler.onProblem, backbone.onProblem) = (
      onChange, log.cannotLink, log.backbone
    )
    dialler.onRepeatedLoss = log.keepsLosingLink
    backbone.onPartners = { [weak dialler] in dialler?.setConfigured($0) }
  }

  func stop() {
    dialler.setConfigured([])
    backbone.stop()
  }
}
