#include "tensor/tensor.h"

#include <fmt/ranges.h>

#include <array>
#include <limits>

#include "tensor/error.h"

namespace posegrad {

std::string_view name_of(DType dtype) {
  constexpr std::array kNames{"fp64", "fp32", "bf16", "fp16", "u8"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string_view name_of(Device device) { return device == Device::cpu ? "cpu" : "cuda"; }

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Shape with_columns(Shape shape, int64_t columns) {
  shape.back() = columns;
  return shape;
}

Tensor::Tensor(Shape shape, DType dtype, Device device)
    : Tensor(std::move(shape), dtype, std::make_shared<Storage>(Storage{device}), 0) {
  storage_->bytes = elements() * size_of(dtype);
}

Tensor::Tensor(Shape shape, DType dtype, std::shared_ptr<Storage> storage, int64_t offset)
    : shape_(std::move(shape)), dtype_(dtype), storage_(std::move(storage)), offset_(offset) {
  require(!shape_.empty(), "a tensor needs at least one axis");
  int64_t room = std::numeric_limits<int>::max();  // Kernels count rows and columns in 32 bits.
  for (const int64_t size : shape_) {
    if (size < 1 || size > room) fail("a tensor holds 1 to 2^31 - 1 elements, not {}", to_string(shape_));
    room /= size;
  }
  pitch_ = columns();
}

std::byte* Tensor::data() const {
  if (!storage_->memory) fail("a tensor ({}) was read before anything wrote it", to_string(*this));
  return storage_->memory.get() + offset_ * size_of(dtype_);
}

Tensor Tensor::slice(int64_t first, int64_t count) const {
  require(first >= 0 && count > 0 && first + count <= columns(), "slice: columns {} to {} lie outside {}",
          first, first + count, to_string(shape_));
  Tensor view = *this;
  view.shape_.back() = count;
  view.offset_ += first;
  return view;
}

Tensor Tensor::samples(int64_t first, int64_t count) const {
  require(rank() > 1 && first >= 0 && count > 0 && first + count <= size(0),
          "samples {} to {} lie outside {}", first, first + count, to_string(shape_));
  Tensor view = *this;
  view.shape_[0] = count;
  view.offset_ += rows() / size(0) * first * pitch_;
  return view;
}

Tensor Tensor::joined_with(const Tensor& next) const {
  const bool adjacent = storage_ == next.storage_ && pitch_ == next.pitch_ &&
                        offset_ + columns() == next.offset_ && columns() + next.columns() <= pitch_ &&
                        with_columns(next.shape_, columns()) == shape_;
  if (!adjacent) return {};
  Tensor view = *this;
  view.shape_.back() += next.columns();
  return view;
}

Tensor Tensor::reshape(Shape shape) const {
  Tensor view(std::move(shape), dtype_, storage_, offset_);
  require(view.elements() == elements(), "reshape: {} does not fit {}", to_string(shape_),
          to_string(view.shape_));
  if (view.columns() == columns()) {
    view.pitch_ = pitch_;
  } else {
    require(dense(), "reshape: the slice {} cannot change its columns", to_string(shape_));
  }
  return view;
}

std::string to_string(const Tensor& tensor) {
  if (!tensor) return "no tensor";
  return fmt::format("{} {} on {}", name_of(tensor.dtype()), to_string(tensor.shape()),
                     name_of(tensor.device()));
}

}  // namespace posegrad
