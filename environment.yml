# For systems other than Debian and Ubuntu:
#   conda env create -f environment.yml && conda activate posegrad && make demo
# For the CUDA back end, add cuda-nvcc, cuda-cudart-static, libcublas-dev and libcusolver-dev.
# conda-forge has no stb, so CMake downloads its headers.
name: posegrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake>=3.22
  - make
  - ninja
  - assimp
  - benchmark
  - cli11
  - doctest
  - eigen=3.4
  - fmt
  - libboost-devel
  - libexif
  - libhwy
  - libpng
  - libtiff
  - nanoflann
  - nlohmann_json
  - protozero
  - yaml-cpp
  - zlib
