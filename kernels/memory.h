#pragma once

#include <functional>
#include <span>
#include <vector>

#include "tensor/tensor.h"

// Making, filling, copying and reading tensors. Transfers to and from the host happen at once, so they
// belong outside a captured step.

namespace posegrad {

/// A tensor to be written, and whether to add to what it holds.
struct Output {
  Tensor tensor;
  bool accumulate = false;
};

/// Gives a tensor memory of its own, now. Under capture, that keeps it readable after a replay.
const Tensor& keep(const Tensor& tensor);

void fill(const Tensor& target, double value);
/// target = scale * source + shift, converting between storage types.
void copy(const Tensor& source, const Output& target, double scale = 1, double shift = 0);
/// `source` itself if it is already stored as `dtype`.
Tensor converted(const Tensor& source, DType dtype);

Tensor full(Shape shape, double value, DType dtype = DType::f32, Device device = Device::cpu);
Tensor from_values(Shape shape, std::span<const double> values, DType dtype = DType::f32,
                   Device device = Device::cpu);

void set_values(const Tensor& target, std::span<const double> values);
std::vector<double> values_of(const Tensor& tensor);

/// The stored bytes, row after row. Only a dense tensor can be set.
void set_bytes(const Tensor& target, std::span<const std::byte> bytes);
/// The same without a copy: `write` receives memory on the host, and has to put all the bytes there.
void write_bytes(const Tensor& target, const std::function<void(void*)>& write);
std::vector<std::byte> bytes_of(const Tensor& tensor);

/// The same conversions on the host.
std::vector<std::byte> encode(std::span<const double> values, DType dtype);
std::vector<double> decode(std::span<const std::byte> bytes, DType dtype);

}  // namespace posegrad
