#pragma once

#include "experiments/run/json_types.h"
#include "nn/step_inspection.h"

// The inspector's findings about PoseNet, as JSON.

namespace posegrad::experiments {

/// Every figure of the summary. Gradients carry the loss scale, as they do on the device.
Json row_of(const TensorSummary& summary);

/// For each parameter: its unscaled gradient's `norm`, its norm from each of the `heads`, the `update_ratio`,
/// and, where the loss has two terms, the `translation` and `rotation` norms and the `cosine` between them.
Json parameter_rows(const nn::StepReport& report, int terms_per_head);

/// The same figures over all the convolutions that the two terms share.
Json trunk_row(const nn::StepReport& report, int terms_per_head);

/// One line of gradients.jsonl: both of the above, and the tensors without their shapes and histograms.
Json log_row(const nn::StepReport& report, int terms_per_head, int64_t step);

}  // namespace posegrad::experiments
