import EightwayPlatform

#if os(Linux)
  import EightwayLinux

  let platform: any Platform = LinuxPlatform()
  let canHost = true
#else
  #error("EightwayClient runs only on Linux.")
#endif
