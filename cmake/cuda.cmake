if(POSEGRAD_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
  if(nvcc_version MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL 12)
    set(nvcc_release ${CMAKE_MATCH_1})
    set(POSEGRAD_HAS_CUDA ON)
  else()
    message(NOTICE "Building for the CPU alone: the CUDA back end needs nvcc 12 or newer")
  endif()
endif()
if(POSEGRAD_HAS_CUDA)
  # Machine code for sm_80 (which sm_86 and sm_89 also run), Hopper and consumer Blackwell; and PTX, which the
  # driver compiles for any other GPU. All but Hopper's come from the one PTX for sm_80: CMake's own list would run
  # nvcc's front end again for each.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES OFF)
    set(POSEGRAD_CUDA_TARGETS -gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_80,code=compute_80
      -gencode=arch=compute_80,code=sm_80)
    if(nvcc_release VERSION_GREATER_EQUAL 12.8)
      list(APPEND POSEGRAD_CUDA_TARGETS -gencode=arch=compute_80,code=sm_120)
    endif()
  endif()
  enable_language(CUDA)
  # CMake knows nvcc's C++20 flag only from 3.25.2.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  find_package(CUDAToolkit 12 REQUIRED)
endif()
