// tempoctl policy: shows the policies, or switches one while engines serve.
#include "daemon/model/policy.h"

#include <fmt/format.h>

#include <iostream>
#include <memory>

#include "daemon/ctl/choice_table.h"
#include "daemon/ctl/commands.h"
#include "daemon/ctl/control_client.h"
#include "daemon/server/core/choices.h"
#include "proto/common/messages.h"
#include "proto/common/socket_path.h"

namespace tempod {
namespace {

struct PolicyFlags {
  std::string policy;
  std::string group;
  std::string socket;
  bool json = false;
};

std::string text_of(const v1::Policies& policies) {
  return choice_table("POLICY", policies.groups(), policies.default_policy()) +
         fmt::format("\nAvailable: {}\n", fmt::join(policies.available(), ", "));
}

v1::Policies show_or_switch(const PolicyFlags& flags) {
  if (flags.policy.empty()) {
    if (!flags.group.empty()) refuse("--group needs a POLICY to switch to");
    return get_policies(flags.socket);
  }
  if (!flags.group.empty()) check_name("a group's name", flags.group);
  v1::SetPolicyRequest request;
  parse_choice(flags.policy, parse_policy);
  request.set_policy(flags.policy);
  request.set_group(flags.group);
  return set_policy(flags.socket, request);
}

}  // namespace

Command policy_command() {
  const auto flags = std::make_shared<PolicyFlags>();
  return {.name = "policy",
          .summary = "Shows each group's policy, or switches it live.",
          .example = "tempoctl policy token-lp --group decode",
          .options = {{"POLICY", "The policy to switch to, or default; without it, they are listed",
                       &flags->policy},
                      {"--group", "Switch this group only (default: all)", &flags->group},
                      {"--socket", kSocketHelp, &flags->socket},
                      {"--json", "Print one JSON object", &flags->json}},
          .run = [flags] {
            const v1::Policies policies = show_or_switch(*flags);
            std::cout << (flags->json ? to_json(policies) : text_of(policies));
            return 0;
          }};
}

}  // namespace tempod
