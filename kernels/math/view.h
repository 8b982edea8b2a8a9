#pragma once

#include <type_traits>

#include "kernels/math/half.h"

namespace posegrad::kernels {

/// A tensor as a kernel sees it. `data` is null for an absent, optional operand.
struct View {
  void* data = nullptr;
  int64_t pitch = 0;  ///< Elements between rows.
  DType dtype = DType::f32;

  POSEGRAD_INLINE explicit operator bool() const { return data != nullptr; }

  /// The same tensor from `row` on, with rows that are `new_pitch` apart.
  POSEGRAD_INLINE View from(int64_t row, int64_t new_pitch) const {
    return {static_cast<std::byte*>(data) + row * pitch * size_of(dtype), new_pitch, dtype};
  }

  template <class T>
  POSEGRAD_INLINE T* at(int64_t row, int64_t column) const {
    return static_cast<T*>(data) + (row * pitch + column);
  }
};

/// A tensor that a kernel writes: it overwrites the elements, or adds to them.
struct Sink : View {
  bool accumulate = false;
};

/// Calls `body` with a pointer, of the stored type, to one element. The branch is the same for a whole
/// launch, so it costs little, and one compiled kernel serves every mix of storage types.
/// Only fp64 arithmetic can reach fp64 storage.
template <class Real, class Body>
POSEGRAD_INLINE auto with_element(const View& view, int64_t row, int64_t column, Body body) {
  if constexpr (std::is_same_v<Real, double>) {
    if (view.dtype == DType::f64) return body(view.at<double>(row, column));
  }
  if (view.dtype == DType::f32) [[likely]] {
    return body(view.at<float>(row, column));
  }
  if (view.dtype == DType::bf16) return body(view.at<Bf16>(row, column));
  if (view.dtype == DType::f16) return body(view.at<Fp16>(row, column));
  return body(view.at<std::uint8_t>(row, column));
}

/// Converts between storage and arithmetic types.
template <class To, class From>
POSEGRAD_INLINE To convert(From value) {
  if constexpr (std::is_class_v<To> || std::is_class_v<From>) {
    return static_cast<To>(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

/// `value` as it would read after being stored as `dtype`.
template <class Real>
POSEGRAD_INLINE Real rounded_to(DType dtype, Real value) {
  if (dtype == DType::bf16) return convert<Real>(convert<Bf16>(value));
  if (dtype == DType::f16) return convert<Real>(convert<Fp16>(value));
  return value;
}

template <class Real>
POSEGRAD_INLINE Real read(const View& view, int64_t row, int64_t column) {
  return with_element<Real>(view, row, column, [](const auto* element) { return convert<Real>(*element); });
}

template <class Real>
POSEGRAD_INLINE void write(const Sink& sink, int64_t row, int64_t column, Real value) {
  with_element<Real>(sink, row, column, [&]<class T>(T* element) {
    *element = convert<T>(sink.accumulate ? value + convert<Real>(*element) : value);
  });
}

}  // namespace posegrad::kernels
