# The unmodified sources of kernels/cuda, compiled as C++ against the emulator and under the sanitizers.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

set(gpu ${PROJECT_SOURCE_DIR}/kernels)
file(GLOB sources CONFIGURE_DEPENDS *.cpp ${gpu}/cuda/*.cu ${gpu}/cuda/*.cpp ${gpu}/vendor/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(absent|library|no_cudnn)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
add_executable(posegrad-emulator-tests ${sources})
target_include_directories(posegrad-emulator-tests BEFORE PRIVATE include)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
# Like nvcc's, the kernels' accesses may alias.
target_compile_options(posegrad-emulator-tests PRIVATE -O1 -g1 -fno-strict-aliasing ${sanitizers})
target_link_options(posegrad-emulator-tests PRIVATE ${sanitizers})
target_link_libraries(posegrad-emulator-tests PRIVATE posegrad_test_support Boost::context posegrad_options)

# The tests include the benchmark's peers.
set(peers ${PROJECT_SOURCE_DIR}/bench/recording.cpp ${PROJECT_SOURCE_DIR}/bench/vendor_peers.cpp)
target_sources(posegrad-emulator-tests PRIVATE ${peers})

if(CMAKE_UNITY_BUILD)  # For clang-tidy. Each library's caller has its own kLibrary.
  set_source_files_properties(${gpu}/vendor/cudnn.cpp ${gpu}/vendor/cusolver.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  # Most of the time goes into these two, which check the kernels' addresses themselves.
  set_source_files_properties(instructions.cpp simt.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
  # These hold no kernels, and need neither the optimiser nor the sanitizers.
  set_source_files_properties(test_cuda.cpp test_graphs.cpp test_libraries.cpp ${peers}
    PROPERTIES COMPILE_OPTIONS "-O0;-g0;-fno-sanitize=all")
endif()

posegrad_suites(posegrad-emulator-tests cuda_ emulator kernels libraries training)
