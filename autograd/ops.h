#pragma once

#include <vector>

#include "autograd/tape.h"

// Differentiable arithmetic and reshaping, from which a new loss can be composed.

namespace posegrad {

// The second operand may have one row, one column or both, and is then repeated.
Var operator+(const Var& a, const Var& b);
Var operator-(const Var& a, const Var& b);
Var operator*(const Var& a, const Var& b);
Var operator/(const Var& a, const Var& b);

/// scale * x + shift.
Var affine(const Var& x, double scale, double shift = 0);
inline Var operator*(double scale, const Var& x) { return affine(x, scale); }

// At a corner or a vertical tangent, the gradient is zero.
Var relu(const Var& x);
/// relu(a + b), in one pass.
Var add_relu(const Var& a, const Var& b);
Var abs(const Var& x);
Var sqrt(const Var& x);
Var exp(const Var& x);
Var log(const Var& x);
Var sigmoid(const Var& x);
/// log(1 + exp(x)).
Var softplus(const Var& x);
Var tanh(const Var& x);

/// [..., C] to [1, C].
Var sum_rows(const Var& x);
/// [..., C] to [..., 1].
Var sum_columns(const Var& x);
/// Each row's length: [..., C] to [..., 1].
Var norm(const Var& x);
/// Each row over its length. A row of zeros stays one.
Var unit_rows(const Var& x);
/// Over all elements, as [1, 1].
Var sum(const Var& x);
Var mean(const Var& x);

/// One matrix product for each sample: [N, ..., K] times [N, K, C] is [N, ..., C].
Var product(const Var& a, const Var& b);
/// Every row of `a` dotted with every row of the same sample of `b`: [N, ..., K] and [N, C, K] give [N, ...,
/// C].
Var dot_rows(const Var& a, const Var& b);

/// The same values as a constant, through which no gradient flows.
inline Var detach(const Var& x) { return x.value(); }
/// A copy of `count` samples along the first axis, from sample `first`.
Var take_samples(const Var& x, int64_t first, int64_t count);
/// [N, A, B] to [N, B, A].
Var transpose(const Var& x);
Var cast(const Var& x, DType dtype);
Var reshape(const Var& x, Shape shape);
/// [N, ...] to [N, the rest].
Var flatten(const Var& x);
/// Joins columns. Parts that were written side by side into one buffer are joined without a copy.
Var concat(const std::vector<Var>& parts);

}  // namespace posegrad
