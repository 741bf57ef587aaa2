#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

#include "client/transport.h"

namespace tempod::inline client {

Connect load_grpc_transport() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&load_grpc_transport), &self);
  const auto path = std::filesystem::path(self.dli_fname).replace_filename(TEMPOD_GRPC_MODULE);
  // Never unloaded: gRPC's threads outlive a connection.
  void* module = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* connect = module != nullptr ? ::dlsym(module, "tempod_connect_grpc") : nullptr;
  if (connect == nullptr) {
    throw std::runtime_error(std::string("cannot load the gRPC transport (") + ::dlerror() +
                             "); install it beside libtempod, or use shared memory");
  }
  return *static_cast<const Connect*>(connect);
}

}  // namespace tempod::inline client
