#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <net/if.h>
#include <unistd.h>

#include <avahi-client/client.h>
#include <avahi-client/lookup.h>
#include <avahi-client/publish.h>
#include <avahi-common/alternative.h>
#include <avahi-common/domain.h>
#include <avahi-common/error.h>
#include <avahi-common/malloc.h>
#include <avahi-common/simple-watch.h>

// Sends a packet to the mDNS group on one interface. Returns the socket for the answers, or -1.
static inline int eightway_ask_mdns(int family, unsigned interface, const void *bytes, size_t count) {
  int file = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), is_sent;
  if (file < 0) return -1;
  if (family == AF_INET) {
    struct ip_mreqn via = {.imr_ifindex = (int)interface};
    struct sockaddr_in group = {AF_INET, htons(5353), {inet_addr("224.0.0.251")}};
    is_sent = setsockopt(file, IPPROTO_IP, IP_MULTICAST_IF, &via, sizeof via) == 0 &&
              sendto(file, bytes, count, 0, (struct sockaddr *)&group, sizeof group) > 0;
  } else {
    struct sockaddr_in6 group = {AF_INET6, htons(5353), .sin6_scope_id = interface};
    inet_pton(AF_INET6, "ff02::fb", &group.sin6_addr);
    is_sent = sendto(file, bytes, count, 0, (struct sockaddr *)&group, sizeof group) > 0;
  }
  if (!is_sent) close(file);
  return is_sent ? file : -1;
}
