#include "kernels/memory.h"

#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad {
namespace {

/// Of `count` bytes, from the tensor's `first`.
void upload(const Tensor& target, int64_t first, int64_t count, const std::function<void(void*)>& write) {
  require(!target.storage()->frozen, "frozen weights cannot be set");
  kernels::backend(target.device()).upload(keep(target).data() + first, count, write);
}

}  // namespace

using kernels::backend;

const Tensor& keep(const Tensor& tensor) {
  Storage& storage = *tensor.storage();
  if (!storage.memory) storage.memory = backend(storage.device).allocate(storage.bytes);
  return tensor;
}

void fill(const Tensor& target, double value) {
  const Tensor wide = target.dense() ? kernels::widened(target) : target;
  kernels::launch<kernels::Affine>("fill", kernels::over(wide), Tensor{}, Output{wide}, 0.0, value);
}

void copy(const Tensor& source, const Output& target, double scale, double shift) {
  Tensor from = source;
  Tensor to = target.tensor;
  if (from.shape() != to.shape()) fail("copy: {} does not match {}", to_string(from), to_string(to));
  if (from.dense() && to.dense()) {
    from = kernels::widened(from);
    to = kernels::widened(to);
  }
  kernels::Grid grid = kernels::over(to);
  grid.fp64 |= from.dtype() == DType::f64;
  kernels::launch<kernels::Affine>("copy", grid, from, Output{to, target.accumulate}, scale, shift);
}

Tensor converted(const Tensor& source, DType dtype) {
  if (source.dtype() == dtype) return source;
  Tensor result = source.like(source.shape(), dtype);
  copy(source, {result});
  return result;
}

Tensor full(Shape shape, double value, DType dtype, Device device) {
  Tensor tensor(std::move(shape), dtype, device);
  fill(tensor, value);
  return tensor;
}

Tensor from_values(Shape shape, std::span<const double> values, DType dtype, Device device) {
  Tensor tensor(std::move(shape), dtype, device);
  set_values(tensor, values);
  return tensor;
}

void set_values(const Tensor& target, std::span<const double> values) {
  set_bytes(target, encode(values, target.dtype()));
}

std::vector<double> values_of(const Tensor& tensor) { return decode(bytes_of(tensor), tensor.dtype()); }

void set_bytes(const Tensor& target, std::span<const std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  if (!target.dense() || size != target.elements() * size_of(target.dtype())) {
    fail("{} values do not fill a dense tensor ({})", size / size_of(target.dtype()), to_string(target));
  }
  constexpr int64_t kPiece = 8 << 20;  // A GPU pins as much host memory as one upload takes.
  for (int64_t first = 0; first < size; first += kPiece) {
    const int64_t count = std::min(kPiece, size - first);
    upload(target, first, count, [&](void* memory) { std::memcpy(memory, &bytes[first], count); });
  }
}

void write_bytes(const Tensor& target, const std::function<void(void*)>& write) {
  require(target.dense(), "only a dense tensor can be set, not {}", to_string(target));
  upload(target, 0, target.elements() * size_of(target.dtype()), write);
}

std::vector<std::byte> bytes_of(const Tensor& tensor) {
  require(!tensor.storage()->planned, "a captured step reuses this tensor's memory: keep() it to read it");
  const int64_t row_bytes = tensor.columns() * size_of(tensor.dtype());
  const int64_t pitch_bytes = tensor.pitch() * size_of(tensor.dtype());
  const int64_t rows = tensor.rows();
  std::vector<std::byte> bytes((rows - 1) * pitch_bytes + row_bytes);
  backend(tensor.device()).download(bytes.data(), tensor.data(), std::ssize(bytes));
  if (!tensor.dense()) {
    for (int64_t row = 1; row < rows; ++row)
      std::memmove(&bytes[row * row_bytes], &bytes[row * pitch_bytes], row_bytes);
    bytes.resize(rows * row_bytes);
  }
  return bytes;
}

std::vector<std::byte> encode(std::span<const double> values, DType dtype) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  const kernels::Sink sink{{bytes.data(), 0, dtype}};
  for (int64_t i = 0; i < std::ssize(values); ++i) kernels::write(sink, 0, i, values[i]);
  return bytes;
}

std::vector<double> decode(std::span<const std::byte> bytes, DType dtype) {
  std::vector<double> values(bytes.size() / size_of(dtype));
  const kernels::View view{const_cast<std::byte*>(bytes.data()), 0, dtype};
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = kernels::read<double>(view, 0, i);
  return values;
}

}  // namespace posegrad
