#include "daemon/ctl/offline/profile_flags.h"

#include <fmt/core.h>

#include <iostream>

#include "daemon/ctl/text/text_table.h"
#include "daemon/formats/profile_json.h"
#include "daemon/formats/shipped_profiles.h"
#include "daemon/model/gpu.h"
#include "proto/base/error.h"

namespace tempod::inline ctl {

ProfileChoice choose_for_model(const ModelConfig& model, Hardware hardware) {
  model.require_dtype();
  if (!hardware.gpu.empty()) require_known_gpu(hardware.gpu);
  if (model.matrices == kGatedMatrices) return choose_profile(shipped_profiles(), hardware);
  // Costs are of gated experts, so this is the estimate for one with as many weights.
  hardware.ffn = std::max(model.ffn * model.matrices / kGatedMatrices, 1);
  ProfileChoice choice = choose_profile({}, hardware);
  choice.profile.hardware.ffn = model.ffn;
  return choice;
}

Option ProfileFlags::cost_option() {
  return {"--cost", "A cost profile, or bare constants (default: by --model, else DeepSeek-V3's)",
          &cost_file};
}

Option ProfileFlags::model_option() {
  return {"--model", "The model's config.json, for a shipped or estimated cost", &model_file};
}

Option ProfileFlags::gpu_option() {
  return {"--gpu", "With --model, the GPU to cost it on, as in H200", &gpu};
}

Option ProfileFlags::dtype_option() {
  return {"--dtype", "The data type of the experts' weights (default: --model's)",
          &overrides.dtype};
}

Option ProfileFlags::override_option() {
  return {"--model-override", kModelOverrideHelp, &overrides.keys};
}

ChosenProfile ProfileFlags::choose() const {
  ChosenProfile chosen;
  if (!model_file.empty()) {
    chosen.model = read_model_config(model_file, overrides);
  } else if (!overrides.dtype.empty() || !overrides.keys.empty()) {
    refuse("--dtype and --model-override correct a model's config; add --model");
  }
  Hardware hardware = chosen.model ? chosen.model->hardware() : Hardware{};
  hardware.gpu = gpu;
  hardware.validate();

  if (!cost_file.empty()) {
    chosen.profile = read_profile_file(cost_file);
    if (const std::string warning = mismatch(chosen.profile, hardware); !warning.empty()) {
      std::cerr << "warning: " << printable(warning) << '\n';
    }
  } else if (chosen.model) {
    chosen.profile = choose_for_model(*chosen.model, hardware).profile;
    const Hardware& costed = chosen.profile.hardware;
    chosen.assumed = fmt::format(
        "the cost of {} x {} experts in {} on {} (origin: {}; `tempoctl calibrate` measures yours)",
        costed.hidden, costed.ffn, costed.dtype, costed.gpu.empty() ? "an unnamed GPU" : costed.gpu,
        name_of(chosen.profile.origin));
    if (gpu.empty()) chosen.assumed += ", as no --gpu is given";
  } else {
    if (!gpu.empty()) refuse("--gpu says nothing without the experts' shape; add --model");
    chosen.profile = default_profile();
    chosen.assumed = "the cost of DeepSeek-V3 in fp8 (give yours with --cost or --model)";
  }
  return chosen;
}

}  // namespace tempod::inline ctl
