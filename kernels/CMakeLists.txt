posegrad_layer(kernels PUBLIC posegrad_tensor PRIVATE OpenMP::OpenMP_CXX)
target_sources(posegrad_kernels PRIVATE cpu/conv_plan.cpp cpu/cpu_backend.cpp cpu/workers.cpp)

# One compilation of the CPU kernels. Always optimised: inlining is what keeps their instructions out of
# functions that other code shares.
function(posegrad_simd isa table real)
  add_library(posegrad_simd_${isa} OBJECT cpu/simd_kernels.cpp)
  target_include_directories(posegrad_simd_${isa} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(posegrad_simd_${isa} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(posegrad_simd_${isa} PRIVATE
    POSEGRAD_ISA=${isa} POSEGRAD_TABLE=${table} POSEGRAD_REAL=${real} NDEBUG HWY_DISABLE_PCLMUL_AES)
  target_compile_options(posegrad_simd_${isa} PRIVATE -O3 -ffp-contract=fast ${ARGN})
  target_link_libraries(posegrad_simd_${isa} PRIVATE posegrad_options)
  target_sources(posegrad_kernels PRIVATE $<TARGET_OBJECTS:posegrad_simd_${isa}>)
endfunction()

posegrad_simd(fp64 kFp64Kernels double -O2)
posegrad_simd(portable kPortableKernels float -O2)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  posegrad_simd(avx2 kAvx2Kernels float ${avx2})
  posegrad_simd(avx512 kAvx512Kernels float ${avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512bf16)
endif()

# posegrad_gpu defines cuda_backend(). The tests link an emulated one in its place.
add_library(posegrad_gpu OBJECT cuda/absent.cpp)
target_link_libraries(posegrad_gpu PUBLIC posegrad_kernels PRIVATE posegrad_options)
