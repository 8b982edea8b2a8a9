#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>

#include "tensor/error.h"

namespace posegrad::testing {

inline std::string message_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline void check_holds(const std::string& text, const std::string& part) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, "\"", part, "\" is not in: ", text);
}

}  // namespace posegrad::testing

/// Checks that the expression throws an `Error` whose message holds `part`.
#define CHECK_ERROR(expression, part) \
  posegrad::testing::check_holds(posegrad::testing::message_of([&] { static_cast<void>(expression); }), part)
