find_package(assimp REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nanoflann REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(OpenMP REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

if(POSEGRAD_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX QUIET)
endif()

find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
# libtiff is loaded when it is needed, by the name that goes with these headers.
find_library(TIFF_SHARED_LIBRARY libtiff.so REQUIRED)
file(REAL_PATH ${TIFF_SHARED_LIBRARY} TIFF_SONAME)
string(REGEX MATCH "libtiff\\.so\\.[0-9]+" TIFF_SONAME ${TIFF_SONAME})

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
# Header-only here: each instruction set is its own compilation, so Highway's dispatcher is not linked.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
file(STRINGS ${HIGHWAY_INCLUDE_DIR}/hwy/highway.h old_highway REGEX "define HWY_MAJOR 0")
if(old_highway)  # Ubuntu 22.04's.
  set(highway https://github.com/google/highway/archive/refs/tags/1.0.3.tar.gz)
  set(HIGHWAY_INCLUDE_DIR ${PROJECT_BINARY_DIR}/highway-1.0.3)
  if(NOT EXISTS ${HIGHWAY_INCLUDE_DIR})
    message(NOTICE "Highway is older than 1.0: downloading its headers from ${highway}")
    file(DOWNLOAD ${highway} ${HIGHWAY_INCLUDE_DIR}.tar.gz
      EXPECTED_HASH SHA256=566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e)
    file(ARCHIVE_EXTRACT INPUT ${HIGHWAY_INCLUDE_DIR}.tar.gz DESTINATION ${PROJECT_BINARY_DIR})
  endif()
endif()
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
if(NOT STB_INCLUDE_DIR)  # conda-forge does not package it.
  set(STB_INCLUDE_DIR ${PROJECT_BINARY_DIR}/stb)
  set(stb https://raw.githubusercontent.com/nothings/stb/f58f558c120e9b32c217290b80bad1a0729fbb2c)
  message(NOTICE "stb is not installed: downloading two headers from ${stb}")
  file(DOWNLOAD ${stb}/stb_image.h ${STB_INCLUDE_DIR}/stb_image.h
    EXPECTED_HASH SHA256=594c2fe35d49488b4382dbfaec8f98366defca819d916ac95becf3e75f4200b3)
  file(DOWNLOAD ${stb}/stb_image_write.h ${STB_INCLUDE_DIR}/stb_image_write.h
    EXPECTED_HASH SHA256=cbd5f0ad7a9cf4468affb36354a1d2338034f2c12473cf1a8e32053cb6914a05)
endif()

if(TARGET yaml-cpp::yaml-cpp)
  set(YAML_TARGET yaml-cpp::yaml-cpp)
else()
  set(YAML_TARGET yaml-cpp)
endif()
