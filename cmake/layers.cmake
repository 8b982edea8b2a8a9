add_library(posegrad_options INTERFACE)
target_compile_definitions(posegrad_options INTERFACE $<$<CONFIG:Release>:EIGEN_NO_DEBUG>)
# No fast-math: NaN has to reach the checks. Without errno, square roots compile to one instruction.
target_compile_options(posegrad_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-braces;-fno-math-errno>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${POSEGRAD_WERROR}>>:-Werror>")

# posegrad_layer(<folder> <link arguments>...) builds the folder's sources as the library posegrad_<folder>.
function(posegrad_layer folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  add_library(posegrad_${folder} STATIC ${sources})
  target_include_directories(posegrad_${folder} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/posegrad>)
  # Parsing Eigen's and JSON's headers is most of a file's time, so eight files share it.
  set_target_properties(posegrad_${folder} PROPERTIES UNITY_BUILD ON)
  target_compile_features(posegrad_${folder} PUBLIC cxx_std_20)
  target_link_libraries(posegrad_${folder} PRIVATE posegrad_options ${ARGN})
endfunction()
