#include "kernels/backend.h"

namespace posegrad::kernels {

Backend& backend(Device device) { return device == Device::cpu ? cpu_backend() : cuda_backend(); }

VendorChoice& vendor_choice() {
  static VendorChoice choice;
  return choice;
}

}  // namespace posegrad::kernels
