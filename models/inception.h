#pragma once

#include "nn/modules.h"

namespace posegrad::models {

/// The output channels of an inception module's six convolutions.
struct InceptionWidths {
  int64_t one, reduce3, three, reduce5, five, pool;

  int64_t total() const { return one + three + five + pool; }
};

/// GoogLeNet's module: 1x1, 3x3 and 5x5 convolutions and a pooled branch, side by side.
///
/// The three 1x1 convolutions that read the input are one layer, and every branch writes into one buffer:
///
///     | reduce3 | reduce5 | one | three | five | pool |
///     |------ siblings ---------|
///                         |------- the result --------|
class Inception {
 public:
  Inception(nn::Parameters& parameters, const std::string& name, int64_t in, const InceptionWidths& widths,
            bool batch_norm);
  Var operator()(const Var& x, const nn::Mode& mode) const;

 private:
  std::string name_;
  InceptionWidths widths_;
  nn::Conv siblings_, three_, five_, pool_;
};

}  // namespace posegrad::models
