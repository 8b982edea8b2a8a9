#pragma once

#include <map>
#include <string_view>

// Stand-ins for NVIDIA's libraries. Each does its documented arithmetic and counts its calls. That checks our
// use of their layouts, types and workspaces, but not the libraries' own limits.

namespace emulator {

struct Symbol {
  void* address;

  template <class Function>
  Symbol(Function* function) : address(reinterpret_cast<void*>(function)) {}
};
using Symbols = std::map<std::string_view, Symbol>;

Symbols cublas_symbols();
Symbols cudnn_symbols();
Symbols cusolver_symbols();

}  // namespace emulator
