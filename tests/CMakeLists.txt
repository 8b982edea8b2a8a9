find_package(doctest REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(posegrad_test_support STATIC ${support})
target_compile_options(posegrad_test_support PRIVATE -O0)
target_link_libraries(posegrad_test_support PUBLIC posegrad_experiments doctest::doctest PRIVATE posegrad_options ZLIB::ZLIB)

file(GLOB sources CONFIGURE_DEPENDS test_*.cpp)
add_executable(posegrad-tests ${sources})
target_compile_options(posegrad-tests PRIVATE -O0)
set_target_properties(posegrad-tests posegrad_test_support PROPERTIES UNITY_BUILD ON)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(posegrad_test_support PUBLIC POSEGRAD_PROGRAM="$<TARGET_FILE:posegrad>")
target_include_directories(posegrad-tests SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
if(MPI_CXX_FOUND AND MPIEXEC_EXECUTABLE)
  set_source_files_properties(test_exchange.cpp PROPERTIES COMPILE_DEFINITIONS POSEGRAD_MPIEXEC="${MPIEXEC_EXECUTABLE}")
endif()
target_link_libraries(posegrad-tests PRIVATE posegrad_test_support posegrad::posegrad posegrad_options ZLIB::ZLIB)
add_dependencies(posegrad-tests posegrad)

# One CTest test for each suite. They run side by side, so each keeps to a thread unless it asks for more.
function(posegrad_suites program prefix)
  foreach(suite ${ARGN})
    add_test(NAME ${prefix}${suite} COMMAND ${program} --test-suite=${suite})
    # Fibres switch stacks behind AddressSanitizer's back, which its fake stacks and leak search do not survive.
    set_tests_properties(${prefix}${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 \\|"
      ENVIRONMENT "OMP_NUM_THREADS=1;ASAN_OPTIONS=detect_stack_use_after_return=0:detect_leaks=0")
  endforeach()
endfunction()

posegrad_suites(posegrad-tests "" commands exchange rgbd registration kernels engine poses data)
add_subdirectory(emulator)
add_subdirectory(fuzz)

add_executable(posegrad-example ${PROJECT_SOURCE_DIR}/examples/learn_rotations.cpp)
target_link_libraries(posegrad-example PRIVATE posegrad::posegrad posegrad_options)
add_test(NAME example COMMAND posegrad-example)
set_tests_properties(example PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)

add_executable(posegrad-example-register ${PROJECT_SOURCE_DIR}/examples/register_frames/main.cpp)
target_compile_options(posegrad-example-register PRIVATE -O0)
target_link_libraries(posegrad-example-register PRIVATE posegrad::posegrad posegrad_options)
add_test(NAME example-register COMMAND posegrad-example-register)

if(TARGET posegrad_simd_avx2)
  add_test(NAME private_instructions COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
    "-DOBJECTS=$<TARGET_OBJECTS:posegrad_simd_avx2>;$<TARGET_OBJECTS:posegrad_simd_avx512>"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/private_instructions.cmake)
endif()
