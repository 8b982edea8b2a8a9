#pragma once

#include "data/textures.h"
#include "geometry/rgbd.h"

namespace posegrad::data {

/// Spoils views as light and real sensors do.
class SensorFaults {
 public:
  explicit SensorFaults(Dice dice) : white_(1, dice), fine_(4, dice), coarse_(32, dice) {}

  /// Changes of light and exposure, blur and noise, drawn anew for each view.
  void spoil_colour(geometry::Image& image, Dice& dice) const {
    blur(image, dice);
    expose(image, dice);
  }
  static void blur(geometry::Image& image, Dice& dice);
  void expose(geometry::Image& image, Dice& dice) const;
  /// Noise, steps, ragged edges and holes; and colour that sits a little beside its depth. One sensor is
  /// drawn for both views.
  void spoil_depth(geometry::ViewPair& pair, Dice& dice) const;

 private:
  struct DepthSensor;
  void measure(geometry::RgbdView& view, const DepthSensor& sensor, Dice& dice) const;

  Noise white_, fine_, coarse_;
};

}  // namespace posegrad::data
