#include "models/tracker.h"

namespace posegrad::models {

Tracker::Step Tracker::track(Registrar::Prepared frame) {
  constexpr size_t kMostKeyFrames = 4;
  constexpr double kLeastOverlap = 0.6;
  Step step{Status::failed, "the frame has next to no depth"};
  if (!frame.has_depth()) return step;

  bool is_key = true;
  if (key_frames_.empty()) step = {Status::ok, ""};
  std::vector<const Placed*> references;
  for (const Placed& key : key_frames_) references.push_back(&key);
  if (previous_) references.insert(references.begin() + 1, &*previous_);
  for (const Placed* reference : references) {
    const Registration found = registrar_(reference->frame, frame);
    if (reference == references[0] || found.status < step.status) {
      step = {found.status, found.reason, reference->world_from_camera * found.target_from_source};
      is_key = reference != references[0] || found.agreement.overlap() < kLeastOverlap;
    }
    if (step.status == Status::ok) break;
  }
  if (step.status == Status::failed) return step;

  previous_ = {std::move(frame), step.world_from_camera};
  if (is_key) {
    key_frames_.push_front(std::move(*previous_));
    previous_.reset();
    if (key_frames_.size() > kMostKeyFrames) key_frames_.pop_back();
  }
  return step;
}

}  // namespace posegrad::models
