#pragma once

#include "experiments/run/evaluation.h"

namespace posegrad::experiments {

void paint_mesh(data::Image& image, const geometry::Mesh& mesh, const geometry::Pose& camera_from_mesh,
                const geometry::Camera& camera, const Eigen::Array3f& colour, float opacity);

/// Which part of a prediction is drawn. The rest is the truth.
enum class Shown : std::uint8_t { pose, rotation, translation };

/// The paper's pictures: the object at its true pose in green, under its predicted pose in red. A scene, or
/// an object without a mesh, gets a cube.
class Overlays {
 public:
  Overlays(PoseModel& model, const TrainingData& data);

  static constexpr const char* kLegend =
      "Held-out views, from the best to the worst. The truth is green and the prediction red. "
      "Where there is no red, the predicted camera is at the object or does not see it.";

  /// Eight held-out views, evenly spaced from the best to the worst in what is shown, as HTML.
  std::string row(Shown shown) const;
  const std::vector<geometry::PoseError>& errors() const { return errors_; }

 private:
  data::Image draw(size_t view, Shown shown) const;

  const TrainingData& data_;
  std::vector<geometry::PoseError> errors_;
};

}  // namespace posegrad::experiments
