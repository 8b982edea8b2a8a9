#pragma once

#include "data/document.h"

namespace posegrad::data {

/// What OpenCV's FileStorage wrote as XML, in the shape that its YAML and JSON have.
Json read_opencv_xml(const Path& file);

}  // namespace posegrad::data
