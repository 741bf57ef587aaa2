// --cost, --model and --gpu: how the offline commands choose a cost profile.
#pragma once

#include <optional>
#include <string>

#include "daemon/formats/command_line/command_line.h"
#include "daemon/formats/model_config.h"
#include "daemon/model/profile.h"

namespace tempod::inline ctl {

struct ChosenProfile {
  Profile profile;
  std::optional<ModelConfig> model;
  std::string
      assumed;  // the assumption that a report must state, as in "the cost of ..."; may be empty
};

// The shipped or estimated profile for `model`, whose `hardware` this is. Refuses a data type that
// is not sure and a GPU that is not known, where tempod itself would assume one.
ProfileChoice choose_for_model(const ModelConfig& model, Hardware hardware);

struct ProfileFlags {
  std::string cost_file;
  std::string model_file;
  std::string gpu;
  ModelOverrides overrides;

  Option cost_option();
  Option model_option();
  Option gpu_option();
  Option dtype_option();
  Option override_option();

  // The file of --cost; else what tempod would choose for --model on --gpu; else the default.
  ChosenProfile choose() const;
};

}  // namespace tempod::inline ctl
