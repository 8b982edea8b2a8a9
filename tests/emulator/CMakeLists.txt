# The unmodified sources of kernels/cuda, compiled as C++ against the emulator and under the sanitizers.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

set(gpu ${PROJECT_SOURCE_DIR}/kernels)
file(GLOB sources CONFIGURE_DEPENDS *.cpp ${gpu}/cuda/*.cu)
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
add_executable(posegrad-emulator-tests ${sources}
  ${gpu}/cuda/cuda_backend.cpp ${gpu}/cuda/runtime.cpp ${gpu}/vendor/cublas.cpp ${gpu}/vendor/no_cudnn.cpp)
target_include_directories(posegrad-emulator-tests BEFORE PRIVATE include)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
# Like nvcc's, the kernels' accesses may alias.
target_compile_options(posegrad-emulator-tests PRIVATE -O1 -g1 -fno-strict-aliasing ${sanitizers})
target_link_options(posegrad-emulator-tests PRIVATE ${sanitizers})
target_link_libraries(posegrad-emulator-tests PRIVATE posegrad_test_support Boost::context posegrad_options)

posegrad_suites(posegrad-emulator-tests cuda_ emulator kernels training)
