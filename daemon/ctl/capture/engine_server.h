// The user's SGLang or vLLM server, through its OpenAI endpoints. Safe from several threads.
#pragma once

#include <stdexcept>
#include <string>

#include "daemon/formats/json_input.h"

namespace tempod::inline ctl {

inline constexpr const char* kApiKeyVariable = "TEMPOD_API_KEY";

// One request failed, and others may not. Any other exception ends a capture.
class PromptFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class EngineServer {
 public:
  // Takes the API key from the environment. No message that this class makes holds it.
  EngineServer(std::string url, int timeout_seconds);

  // The name of the one model that it serves.
  std::string served_model() const;
  // Tries again a few times while the server is busy or out of reach, but not after a timeout.
  Json complete(const Json& request, bool is_chat) const;

 private:
  struct Reply {
    int status = 0;    // 0 if there was no answer
    std::string text;  // the body, or else why there is none
    bool timed_out = false;
  };

  // A GET if `body` is empty.
  Reply send(const std::string& path, const std::string& body) const;
  // Refuses unless the request succeeded.
  Json json_of(const Reply& reply, const std::string& path) const;
  std::string complaint_in(const Reply& reply) const;

  std::string origin_;  // "http://host:port"
  std::string prefix_;  // of every path; it ends in "/v1"
  std::string host_;    // an IPv6 address has no brackets
  int port_ = 0;
  std::string key_;
  int timeout_seconds_;
};

}  // namespace tempod::inline ctl
