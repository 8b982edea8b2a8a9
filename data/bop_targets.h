#pragma once

#include "data/bop_scene.h"

namespace posegrad::data {

/// Scene, image and object.
using TargetKey = std::tuple<int, int, int>;

/// How many instances of an object a benchmark asks for in each image. The split's own list tells, such as
/// test_targets_bop19.json. Where that names only images, or there is none, they are all that are at least a
/// tenth visible. For the `whole_split`, targets in images that `scenes` lack are given too.
std::map<TargetKey, size_t> read_bop_targets(const std::map<int, BopScene>& scenes, bool whole_split);

}  // namespace posegrad::data
