#include "daemon/server/net/listener.h"

#include <sys/epoll.h>

#include <array>
#include <cstring>
#include <thread>

namespace tempod::inline server {
namespace {

using namespace std::chrono_literals;

constexpr auto kHelloTimeout = 5s;
constexpr std::chrono::milliseconds kSweepEvery = 1s;

// Trouble with one connection must not end the loop.
void or_note_refusal(GroupRegistry& registry, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    registry.refusals().add(error.what());
  }
}

}  // namespace

Listener::Listener(GroupRegistry& registry, const Fd& socket, GrpcServer& grpc)
    : registry_(registry),
      socket_(socket),
      grpc_(grpc),
      epoll_(checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {}

void Listener::run(const Fd& signals, const std::function<bool()>& go_on,
                   const std::function<void()>& on_tick) {
  watch(signals.get());
  watch(socket_.get());
  std::array<epoll_event, 64> events{};
  for (auto next_sweep = Clock::now();;) {
    const int ready = ::epoll_wait(epoll_.get(), events.data(), events.size(), kSweepEvery.count());
    if (ready < 0 && errno == EINTR) continue;
    for (const epoll_event& event : std::span(events).first(checked(ready, "epoll_wait"))) {
      const int fd = event.data.fd;
      if (fd == signals.get()) {
        if (!go_on()) return;
        close_demoted();
        break;  // the other events may be of closed connections; those that stand come again
      }
      if (fd == socket_.get()) {
        accept_one();
      } else if (!on_readable(fd, connections_.at(fd))) {
        connections_.erase(fd);
      }
    }
    if (Clock::now() >= next_sweep) {
      close_without_hello();
      on_tick();
      next_sweep = Clock::now() + kSweepEvery;
    }
  }
}

void Listener::watch(int fd) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
  checked(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

void Listener::accept_one() {
  Fd accepted(::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted) {
    or_note_refusal(registry_, [&] { admit(std::move(accepted)); });
  } else if (errno == EMFILE || errno == ENFILE) {
    registry_.refusals().add("a connection, for lack of file descriptors; raise `ulimit -n`");
    std::this_thread::sleep_for(5ms);  // the socket stays readable, and would spin the loop
  }
}

// A user without access is disconnected at once. Only a shared-memory client can read the reason.
void Listener::admit(Fd accepted) {
  const PeerCredentials peer(accepted);
  const Caller caller = registry_.caller_of(peer.uid, peer.gids);
  if (caller.role == Role::kNoAccess) {
    const std::string reason =
        caller.user() + " may not use tempod; add it to `engines` under [access]";
    shm::send_reply(accepted, {.segment = {}, .refusal = reason});
    refuse(reason);
  }
  const int fd = accepted.get();
  watch(fd);
  connections_.emplace(fd,
                       Connection{Clock::now() + kHelloTimeout, peer, caller, std::move(accepted)});
}

bool Listener::on_readable(int fd, Connection& connection) {
  if (!connection.peer) {
    char first = 0;
    const ssize_t size = ::recv(fd, &first, 1, MSG_PEEK);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    if (first != shm::kMagic[0]) {
      ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
      or_note_refusal(
          registry_, [&] { grpc_.serve(std::move(connection.undecided), connection.credentials); });
      return false;
    }
    connection.peer =
        std::make_unique<ShmPeer>(registry_, connection.caller, std::move(connection.undecided));
  }
  return connection.peer->on_readable();
}

// A reload may have taken a role away. Ranks reconnect by themselves, with the role that is left.
void Listener::close_demoted() {
  std::erase_if(connections_, [this](const auto& entry) {
    const PeerCredentials& peer = entry.second.credentials;
    return registry_.caller_of(peer.uid, peer.gids).role == Role::kNoAccess;
  });
  grpc_.close_demoted();
}

void Listener::close_without_hello() {
  std::erase_if(connections_, [now = Clock::now()](const auto& entry) {
    const Connection& connection = entry.second;
    return now > connection.hello_deadline && !(connection.peer && connection.peer->has_hello());
  });
}

}  // namespace tempod::inline server
