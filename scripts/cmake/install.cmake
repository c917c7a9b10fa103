include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/lamina)

install(DIRECTORY include/ emitters/ TYPE INCLUDE FILES_MATCHING PATTERN "*.hpp")
install(FILES LICENSE TYPE DOC)

# A file for each component, so that a user loads only those whose dependencies are present.
foreach(component IN LISTS lamina_components)
  install(TARGETS lamina_${component} EXPORT lamina-${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT lamina-${component} NAMESPACE lamina:: DESTINATION ${package_folder})
endforeach()

configure_file(scripts/cmake/lamina-config.cmake.in lamina-config.cmake @ONLY)
write_basic_package_version_file(lamina-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/lamina-config.cmake ${PROJECT_BINARY_DIR}/lamina-config-version.cmake
        DESTINATION ${package_folder})
