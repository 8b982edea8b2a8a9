find_package(benchmark REQUIRED)
find_package(dnnl 3 CONFIG QUIET)  # An optional peer.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(posegrad-bench ${sources})
set_target_properties(posegrad-bench PROPERTIES UNITY_BUILD ON)
# Eigen's SVD is a peer here, so it is built as its users would.
set_source_files_properties(geometry.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O3)
target_compile_options(posegrad-bench PRIVATE -O1)
target_link_libraries(posegrad-bench PRIVATE posegrad_experiments posegrad::posegrad benchmark::benchmark Boost::headers posegrad_options)
if(dnnl_FOUND)
  target_sources(posegrad-bench PRIVATE onednn/present.cpp)
  target_link_libraries(posegrad-bench PRIVATE DNNL::dnnl)
  # It may need a newer C++ library than the compiler has, which it then brings along.
  target_link_options(posegrad-bench PRIVATE LINKER:--allow-shlib-undefined)
else()
  target_sources(posegrad-bench PRIVATE onednn/absent.cpp)
endif()
add_dependencies(posegrad-bench posegrad)
