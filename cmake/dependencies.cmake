find_package(assimp REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nanoflann REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenMP REQUIRED)
find_package(PNG REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

# Header-only here: each instruction set is its own compilation, so Highway's dispatcher is not linked.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
if(NOT STB_INCLUDE_DIR)  # conda-forge does not package it.
  set(STB_INCLUDE_DIR ${PROJECT_BINARY_DIR}/stb)
  set(stb https://raw.githubusercontent.com/nothings/stb/f58f558c120e9b32c217290b80bad1a0729fbb2c)
  message(NOTICE "stb is not installed: downloading two headers from ${stb}")
  file(DOWNLOAD ${stb}/stb_image.h ${STB_INCLUDE_DIR}/stb_image.h
    EXPECTED_HASH SHA256=594c2fe35d49488b4382dbfaec8f98366defca819d916ac95becf3e75f4200b3)
  file(DOWNLOAD ${stb}/stb_image_write.h ${STB_INCLUDE_DIR}/stb_image_write.h
    EXPECTED_HASH SHA256=cbd5f0ad7a9cf4468affb36354a1d2338034f2c12473cf1a8e32053cb6914a05)
endif()

if(TARGET yaml-cpp AND NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

if(POSEGRAD_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
  if(nvcc_version MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 12)
    set(POSEGRAD_HAS_CUDA ON)
  else()
    message(NOTICE "Building for the CPU alone: the CUDA back end needs nvcc 12 or newer")
  endif()
endif()
if(POSEGRAD_HAS_CUDA)
  # Machine code for Ampere and Hopper, and PTX that the driver compiles for anything newer.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
  enable_language(CUDA)
  # CMake knows nvcc's C++20 flag only from 3.25.2.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  find_package(CUDAToolkit 12 REQUIRED)
endif()
