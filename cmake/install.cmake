# `cmake --install` and CPack: the command, the libraries with their headers, and find_package(posegrad).

include(CMakePackageConfigHelpers)

set(layers tensor kernels autograd nn geometry data models)
list(TRANSFORM layers PREPEND posegrad_ OUTPUT_VARIABLE libraries)
set_target_properties(posegrad_library PROPERTIES EXPORT_NAME posegrad)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/posegrad)

install(TARGETS posegrad)
install(TARGETS posegrad_library posegrad_gpu posegrad_options ${libraries} EXPORT posegrad OBJECTS DESTINATION ${CMAKE_INSTALL_LIBDIR}/posegrad)
install(DIRECTORY ${layers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/posegrad FILES_MATCHING PATTERN *.h)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(EXPORT posegrad NAMESPACE posegrad:: FILE posegrad-targets.cmake DESTINATION ${package_dir})
configure_package_config_file(cmake/posegrad-config.cmake.in posegrad-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(posegrad-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/posegrad-config.cmake ${PROJECT_BINARY_DIR}/posegrad-config-version.cmake DESTINATION ${package_dir})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A deep-learning framework for pose estimation")
set(CPACK_PACKAGE_CONTACT "the posegrad project")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(REPLACE ".so." "" CPACK_DEBIAN_PACKAGE_DEPENDS ${TIFF_SONAME})
# The command needs none of these; find_package(posegrad) does.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "libassimp-dev, libboost-dev, libeigen3-dev, libexif-dev, libfmt-dev, libnanoflann-dev, libpng-dev, libyaml-cpp-dev, nlohmann-json3-dev, zlib1g-dev")
include(CPack)
