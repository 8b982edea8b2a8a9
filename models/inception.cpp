#include "models/inception.h"

#include "autograd/ops.h"

namespace posegrad::models {

Inception::Inception(nn::Parameters& parameters, const std::string& name, int64_t in,
                     const InceptionWidths& widths, bool batch_norm)
    : name_(name),
      widths_(widths),
      siblings_(parameters, name + ".siblings",
                {in, widths.reduce3 + widths.reduce5 + widths.one, 1, 1, batch_norm}),
      three_(parameters, name + ".three", {widths.reduce3, widths.three, 3, 1, batch_norm}),
      five_(parameters, name + ".five", {widths.reduce5, widths.five, 5, 1, batch_norm}),
      pool_(parameters, name + ".pool", {in, widths.pool, 1, 1, batch_norm}) {}

Var Inception::operator()(const Var& x, const nn::Mode& mode) const {
  const Scope scope(name_);
  const auto& [one, reduce3, three, reduce5, five, pool] = widths_;
  const int64_t reduced = reduce3 + reduce5;
  const Var buffer = result_in(x.value().like(with_columns(x.shape(), reduced + widths_.total())));
  siblings_(x, mode, buffer.slice(0, reduced + one));
  return concat({
      buffer.slice(reduced, one),
      three_(buffer.slice(0, reduce3), mode, buffer.slice(reduced + one, three)),
      five_(buffer.slice(reduce3, reduce5), mode, buffer.slice(reduced + one + three, five)),
      pool_(max_pool(x, {.size = 3, .stride = 1, .padding = 1}), mode,
            buffer.slice(reduced + one + three + five, pool)),
  });
}

}  // namespace posegrad::models
