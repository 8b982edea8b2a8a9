#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace posegrad {

enum class Phase : std::uint8_t { forward, backward, update };
std::string_view name_of(Phase phase);

/// Where in a model work comes from.
struct Site {
  std::string layer;
  Phase phase = Phase::forward;
};

/// Names the work that this thread submits while it lives.
class Scope {
 public:
  explicit Scope(Site site);
  explicit Scope(std::string layer) : Scope(Site{std::move(layer), current().phase}) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  static const Site& current();

 private:
  Site outer_;
};

namespace kernels {

/// One kernel launch, with all the memory that it touches.
struct Submission {
  std::string op;
  std::vector<Tensor> reads{}, writes{};
  std::function<void()> launch{};
  Site site = Scope::current();
  /// For those who read a graph: a window's `taps`, `stride` and `padding`, a fused `relu`, and the last
  /// `number`.
  std::map<std::string_view, double> settings{};

  Device device() const { return writes.front().device(); }
  /// The size of all its operands.
  int64_t bytes() const;
  /// Gives memory to the outputs that have none, and launches.
  void run() const;
};

/// The one door for kernels: runs the submission, or hands it to this thread's `Interceptor`.
void submit(Submission submission);

/// Receives this thread's submissions while it lives. Capture and fault tracing are built on it.
class Interceptor {
 public:
  explicit Interceptor(std::function<void(Submission)> receive);
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  ~Interceptor();

 private:
  friend void submit(Submission submission);

  std::function<void(Submission)> receive_;
  Interceptor* outer_;
};

}  // namespace kernels
}  // namespace posegrad
