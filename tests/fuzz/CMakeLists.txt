# The fuzzer, which only scripts/fuzz builds. Its parsers are compiled again, by clang with the sanitizers;
# whatever else they call comes from the ordinary libraries.

add_library(posegrad_fuzz_targets OBJECT EXCLUDE_FROM_ALL parsers.cpp)  # For clang-tidy.
target_link_libraries(posegrad_fuzz_targets PRIVATE posegrad_data posegrad_nn posegrad_options)

if(NOT POSEGRAD_FUZZ)
  return()
endif()
find_program(CLANG clang++ REQUIRED)

set(clang ${CLANG} -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
set(objects)
foreach(source tests/fuzz/parsers data/bop_results data/colmap data/pose_list data/posed_images data/sens data/table
    data/text geometry/lens kernels/cuda/absent nn/safetensors tensor/files tensor/tensor)
  get_filename_component(name ${source} NAME)
  add_custom_command(OUTPUT ${name}.o DEPENDS ${PROJECT_SOURCE_DIR}/${source}.cpp DEPFILE ${name}.d
    COMMAND ${clang} "-I$<JOIN:$<TARGET_PROPERTY:posegrad_data,INCLUDE_DIRECTORIES>,;-I>"
      -MD -MF ${name}.d -c ${PROJECT_SOURCE_DIR}/${source}.cpp -o ${name}.o
    COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND objects ${name}.o)
endforeach()

set(program ${PROJECT_BINARY_DIR}/fuzz/posegrad-fuzz)
set(libraries posegrad_data posegrad_geometry posegrad_kernels posegrad_tensor
  assimp::assimp fmt::fmt PNG::PNG ${YAML_TARGET} ZLIB::ZLIB)
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>")
add_custom_command(OUTPUT ${program} DEPENDS ${objects} ${libraries}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/fuzz
  COMMAND ${clang} ${objects} ${libraries} ${EXIF_LIBRARY} ${OpenMP_CXX_LIBRARIES} -o ${program} VERBATIM)
add_custom_target(posegrad-fuzz DEPENDS ${program})
