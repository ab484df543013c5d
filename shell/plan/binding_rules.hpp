#pragma once

// How each style of binding interprets the stated policies, and its defaults.

#include "shell/model/resolved_job.hpp"
#include "shell/plan/policies.hpp"

namespace jobshell {

// Completes the job's placement, once it has its apps. `usual` is the style of the launcher that
// jobshell stands in for. It applies unless the policies or -c belong to another style.
void settle_binding(JobRequest& job, const StatedPolicies& stated,
                    std::optional<BindingStyle> usual = std::nullopt);

// The job's placement without all that it says about CPUs.
PlacementRequest without_binding(const PlacementRequest& placement);

// Makes the request's `pins` say where each task is bound.
void follow_pins(PlacementRequest& request);

// What Hydra's binding= in a host file stands for.
PlacementRequest placement_of(const Host& host, const PlacementRequest& jobs);

// Places the job as I_MPI_PIN_DOMAIN and related variables say. They apply if the job's
// BindingDefaults say so, or if `user_edits`, the first app's, set them.
void follow_intel_pinning(ResolvedJob& job, const std::vector<Edit>& user_edits);

} // namespace jobshell
