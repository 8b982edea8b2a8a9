find_package(benchmark REQUIRED)

add_executable(posegrad-bench bench.cpp)
target_link_libraries(posegrad-bench PRIVATE posegrad_experiments posegrad::posegrad benchmark::benchmark posegrad_options)
