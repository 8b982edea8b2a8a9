#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "tensor/dtype.h"

namespace posegrad {

using Shape = std::vector<int64_t>;

int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);
/// `shape` with its last axis set to `columns`.
Shape with_columns(Shape shape, int64_t columns);

struct Frozen;

/// The bytes behind one or more tensors. They are bound on first write, or by a memory plan.
struct Storage {
  Device device = Device::cpu;
  int64_t bytes = 0;
  std::shared_ptr<std::byte> memory{};
  bool planned = false;  ///< Shares its bytes with other storages, so is valid only inside its graph.
  std::shared_ptr<Frozen> frozen{};  ///< Set once it will not be written again.
};

/// A view of storage, copied by reference.
///
/// The last axis (the columns, or an NHWC image's channels) is contiguous. All other axes fold into rows
/// that lie `pitch()` elements apart, so a range of channels is a view, and a kernel can write into it.
class Tensor {
 public:
  Tensor() = default;
  /// A dense tensor whose elements are undefined until a kernel writes them.
  Tensor(Shape shape, DType dtype, Device device);
  /// A dense view that starts `offset` elements into `storage`.
  Tensor(Shape shape, DType dtype, std::shared_ptr<Storage> storage, int64_t offset);

  explicit operator bool() const { return storage_ != nullptr; }

  const Shape& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t size(int axis) const { return shape_.at(axis); }
  int64_t elements() const { return element_count(shape_); }
  int64_t columns() const { return shape_.back(); }
  int64_t rows() const { return elements() / columns(); }
  int64_t pitch() const { return pitch_; }
  int64_t offset() const { return offset_; }
  bool dense() const { return pitch_ == columns() || rows() == 1; }

  DType dtype() const { return dtype_; }
  Device device() const { return storage_->device; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  /// The first element's address on the tensor's device. Throws if nothing has been written yet.
  std::byte* data() const;

  /// A view of `count` columns, from column `first`.
  Tensor slice(int64_t first, int64_t count) const;
  /// A view of `count` samples along the first axis, from sample `first`.
  Tensor samples(int64_t first, int64_t count = 1) const;
  /// The slice that covers this one and `next`, if `next` follows it in every row; otherwise nothing.
  Tensor joined_with(const Tensor& next) const;
  /// A view of the same elements. Only a dense tensor can change its number of columns.
  Tensor reshape(Shape shape) const;

  /// New, unwritten tensors on the same device.
  Tensor like() const { return like(shape_, dtype_); }
  Tensor like(Shape shape) const { return like(std::move(shape), dtype_); }
  Tensor like(Shape shape, DType dtype) const { return {std::move(shape), dtype, device()}; }

 private:
  Shape shape_;
  DType dtype_ = DType::f32;
  std::shared_ptr<Storage> storage_;
  int64_t offset_ = 0;
  int64_t pitch_ = 0;
};

/// For messages: "fp32 [32, 7] on cpu".
std::string to_string(const Tensor& tensor);

}  // namespace posegrad
