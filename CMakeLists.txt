cmake_minimum_required(VERSION 3.22)
project(posegrad VERSION 0.1.0 LANGUAGES CXX)

option(POSEGRAD_CUDA "Build the CUDA back end if nvcc is found" ON)
option(POSEGRAD_MPI "Train across processes if MPI is found" ON)
option(POSEGRAD_TESTS "Build the tests and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(POSEGRAD_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CUDA_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)
include(cmake/layers.cmake)

posegrad_layer(tensor PUBLIC fmt::fmt PRIVATE Boost::headers OpenMP::OpenMP_CXX ZLIB::ZLIB)
add_subdirectory(kernels)
posegrad_layer(autograd PUBLIC posegrad_kernels)
posegrad_layer(nn PUBLIC posegrad_autograd PRIVATE nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
posegrad_layer(geometry PUBLIC posegrad_tensor Eigen3::Eigen
  PRIVATE assimp::assimp Boost::headers nanoflann::nanoflann OpenMP::OpenMP_CXX)
# -O3 vectorises the loops over pixels. g++ 12 then sees an overflow in fmt 9 that is not there.
target_compile_options(posegrad_geometry PRIVATE -O3 $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
posegrad_layer(data PUBLIC posegrad_geometry nlohmann_json::nlohmann_json
  PRIVATE Boost::headers OpenMP::OpenMP_CXX PNG::PNG ${EXIF_LIBRARY} ${YAML_TARGET} ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(posegrad_data SYSTEM PRIVATE ${EXIF_INCLUDE_DIR} ${STB_INCLUDE_DIR} ${TIFF_INCLUDE_DIRS})
set_source_files_properties(data/tiff.cpp PROPERTIES COMPILE_DEFINITIONS POSEGRAD_LIBTIFF="${TIFF_SONAME}")
posegrad_layer(models PUBLIC posegrad_nn posegrad_geometry)
set(weights ${PROJECT_SOURCE_DIR}/models/dense_matcher.safetensors)
set_source_files_properties(models/shipped_weights.cpp PROPERTIES OBJECT_DEPENDS ${weights})
target_compile_definitions(posegrad_models PRIVATE POSEGRAD_WEIGHTS="${weights}")

# What a program links: every layer below the commands, and the best CUDA back end that this build has.
add_library(posegrad_library INTERFACE)
add_library(posegrad::posegrad ALIAS posegrad_library)
target_link_libraries(posegrad_library INTERFACE posegrad_models posegrad_data posegrad_gpu
  $<BUILD_INTERFACE:$<TARGET_OBJECTS:posegrad_gpu>> $<INSTALL_INTERFACE:$<TARGET_OBJECTS:posegrad::posegrad_gpu>>)

add_subdirectory(experiments)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(POSEGRAD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
