#include "tests/system/two_nodes.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <cstring>
#include <deque>
#include <string>

namespace tempod {
namespace {

Fd this_namespace() {
  return Fd(checked(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "open"));
}

Fd make_device(const char* own, const char* peer) {
  Fd device(checked(::open("/dev/net/tun", O_RDWR | O_CLOEXEC), "/dev/net/tun"));
  const Fd control(checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
  ifreq request{};
  std::memcpy(request.ifr_name, "wire", sizeof "wire");
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  checked(::ioctl(device.get(), TUNSETIFF, &request), "TUNSETIFF");
  for (const auto& [setting, text] : {std::pair{SIOCSIFADDR, own}, {SIOCSIFDSTADDR, peer}}) {
    const sockaddr_in address{AF_INET, 0, {::inet_addr(text)}, {}};
    std::memcpy(&request.ifr_addr, &address, sizeof address);
    checked(::ioctl(control.get(), setting, &request), text);
  }
  request.ifr_flags = IFF_UP;
  checked(::ioctl(control.get(), SIOCSIFFLAGS, &request), "SIOCSIFFLAGS");
  return device;
}

}  // namespace

bool TwoNodes::available() {
  bool allowed = false;
  std::jthread([&] { allowed = ::unshare(CLONE_NEWNET) == 0; }).join();
  return allowed && Fd(::open("/dev/net/tun", O_RDWR | O_CLOEXEC));
}

TwoNodes::TwoNodes() : home_(this_namespace()) {
  for (const int node : {0, 1}) {
    checked(::unshare(CLONE_NEWNET), "unshare");
    namespaces_[node] = this_namespace();
    devices_[node] = make_device(kAddresses[node], kAddresses[1 - node]);
  }
  checked(::setns(home_.get(), CLONE_NEWNET), "setns");
  wire_ = std::jthread([this](const std::stop_token& stop) { carry(stop); });
}

void TwoNodes::on_node(int node, const std::function<void()>& start) const {
  checked(::setns(namespaces_[node].get(), CLONE_NEWNET), "setns");
  start();
  checked(::setns(home_.get(), CLONE_NEWNET), "setns");
}

void TwoNodes::carry(const std::stop_token& stop) const {
  using std::chrono::steady_clock;
  struct Packet {
    steady_clock::time_point due;
    int to;
    std::string bytes;
  };
  std::deque<Packet> flying;
  std::array<char, 2048> buffer{};
  std::array<pollfd, 2> ends{{{devices_[0].get(), POLLIN, 0}, {devices_[1].get(), POLLIN, 0}}};
  while (!stop.stop_requested()) {
    ::poll(ends.data(), ends.size(), 1);
    for (const int from : {0, 1}) {
      if ((ends[from].revents & POLLIN) == 0) continue;
      const auto size = checked(::read(ends[from].fd, buffer.data(), buffer.size()), "read");
      if (cut) continue;
      flying.push_back({steady_clock::now() + delay.load(), ends[1 - from].fd,
                        std::string(buffer.data(), size)});
    }
    for (; !flying.empty() && flying.front().due <= steady_clock::now(); flying.pop_front()) {
      const Packet& packet = flying.front();
      checked(::write(packet.to, packet.bytes.data(), packet.bytes.size()), "write");
    }
  }
}

}  // namespace tempod
