import EightwayPlatform

#if os(Linux)
  import EightwayLinux

  let platform: any Platform = LinuxPlatform()
  let canHost = true
#else
  import EightwayApple

  let platform: any Platform = ApplePlatform()
  let canHost = false
#endif
