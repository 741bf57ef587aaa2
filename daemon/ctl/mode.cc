// tempoctl mode: whether tables are applied, only judged, or not made.
#include "daemon/model/mode.h"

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

struct ModeFlags {
  std::string mode;
  std::string group;
  std::string socket;
  bool json = false;
};

v1::Modes show_or_switch(const ModeFlags& flags) {
  if (flags.mode.empty()) {
    if (!flags.group.empty()) refuse("--group needs a MODE to switch to");
    return get_modes(flags.socket);
  }
  if (!flags.group.empty()) check_name("a group's name", flags.group);
  v1::SetModeRequest request;
  parse_choice(flags.mode, parse_mode);
  request.set_mode(flags.mode);
  request.set_group(flags.group);
  return set_mode(flags.socket, request);
}

}  // namespace

Command mode_command() {
  const auto flags = std::make_shared<ModeFlags>();
  return {.name = "mode",
          .summary = "Shows each group's mode, or switches it live.",
          .example = "tempoctl mode shadow --group decode",
          .options = {{"MODE",
                       "on, off, or shadow: show the gain but route as the engine would; default "
                       "withdraws the choice",
                       &flags->mode},
                      {"--group", "Switch this group only (default: all)", &flags->group},
                      {"--socket", kSocketHelp, &flags->socket},
                      {"--json", "Print one JSON object", &flags->json}},
          .run = [flags] {
            const v1::Modes modes = show_or_switch(*flags);
            std::cout << (flags->json ? to_json(modes)
                                      : choice_table("MODE", modes.groups(), modes.default_mode()));
            return 0;
          }};
}

}  // namespace tempod
