posegrad_layer(kernels PUBLIC posegrad_tensor PRIVATE OpenMP::OpenMP_CXX)
target_sources(posegrad_kernels PRIVATE cpu/conv_plan.cpp cpu/cpu_backend.cpp cpu/space_to_depth.cpp cpu/workers.cpp)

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
  posegrad_simd(avx512 kAvx512Kernels float ${avx2} -mavx512f -mavx512cd -mavx512vl -mavx512bw -mavx512dq -mavx512bf16)
endif()

# posegrad_gpu defines cuda_backend(). The tests link an emulated one in its place.
add_library(posegrad_gpu OBJECT)
target_link_libraries(posegrad_gpu PUBLIC posegrad_kernels PRIVATE posegrad_options)
if(NOT POSEGRAD_HAS_CUDA)
  target_sources(posegrad_gpu PRIVATE cuda/absent.cpp)
  return()
endif()

target_sources(posegrad_gpu PRIVATE cuda/convolution.cu cuda/loops.cu cuda/padding.cu
  cuda/conv_plan.cpp cuda/cuda_backend.cpp cuda/replay.cpp cuda/runtime.cpp cuda/scratch.cpp cuda/uploads.cpp
  vendor/cublas.cpp vendor/cusolver.cpp vendor/epilogue.cpp vendor/library.cpp)
# A register that spills to memory is the one slowdown that shows without a GPU, so it is a warning.
target_compile_options(posegrad_gpu PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:${POSEGRAD_CUDA_TARGETS};--expt-relaxed-constexpr;-lineinfo;-Xfatbin=-compress-all;-Xptxas=--warn-on-spills>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${POSEGRAD_WERROR}>>:--Werror=all-warnings>")
# The runtime is linked in and finds the driver by itself, so the program also starts where there is none.
target_link_libraries(posegrad_gpu PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
target_link_options(posegrad_gpu INTERFACE "LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR}")

find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(CUDNN_INCLUDE_DIR)
  target_sources(posegrad_gpu PRIVATE vendor/cudnn.cpp)
  target_include_directories(posegrad_gpu SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
else()
  target_sources(posegrad_gpu PRIVATE vendor/no_cudnn.cpp)
endif()
