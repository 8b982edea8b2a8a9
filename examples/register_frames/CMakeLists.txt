# A project of its own. It uses an installed posegrad or, given -DPOSEGRAD_URL=<git URL>, builds one.
cmake_minimum_required(VERSION 3.22)
project(register_frames LANGUAGES CXX)

if(POSEGRAD_URL)
  include(FetchContent)
  FetchContent_Declare(posegrad GIT_REPOSITORY ${POSEGRAD_URL} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(posegrad)
else()
  find_package(posegrad REQUIRED)
endif()

add_executable(register_frames main.cpp)
target_link_libraries(register_frames PRIVATE posegrad::posegrad)
