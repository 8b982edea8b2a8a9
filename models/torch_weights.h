#pragma once

#include "nn/parameters.h"

namespace posegrad::models {

/// Sets the ResNet among `parameters` from the tensors of a timm or torchvision file. Their names may share a
/// prefix, such as DataParallel's "module.", and their classifier is passed over. Throws, and lists them, if
/// any other tensor has no place in the network, or if one is missing.
void load_torch_resnet(const nn::Parameters& parameters, const nn::NamedTensors& tensors);

}  // namespace posegrad::models
