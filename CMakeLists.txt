cmake_minimum_required(VERSION 3.25...4.0)
project(
  lamina
  VERSION 0.1.0
  DESCRIPTION "Neural-network layers written once in C++20, run through Kokkos or OpenCL"
  LANGUAGES CXX)

option(LAMINA_KOKKOS "Provide lamina::kokkos, which needs Kokkos" ON)
option(LAMINA_OPENCL "Provide lamina::opencl, which needs OpenCL and its C++ bindings" ON)
option(LAMINA_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_BUILD_BENCHMARKS "Build the benchmarks" OFF)

if(PROJECT_IS_TOP_LEVEL)
  # Where scripts/setup puts the Kokkos that it builds.
  list(APPEND CMAKE_SYSTEM_PREFIX_PATH ${PROJECT_SOURCE_DIR}/.deps)
endif()

function(lamina_add_component name)
  add_library(lamina_${name} INTERFACE)
  add_library(lamina::${name} ALIAS lamina_${name})
  set_target_properties(lamina_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(lamina_${name} INTERFACE ${ARGN})
  set(lamina_components ${lamina_components} ${name} PARENT_SCOPE)
endfunction()

set(lamina_components "")

# The core holds every header, so the interpreter and the OpenCL printer need nothing more.
if(NOT TARGET Boost::headers)
  find_package(Boost 1.81 CONFIG REQUIRED)
endif()
lamina_add_component(core Boost::headers)
target_compile_features(lamina_core INTERFACE cxx_std_20)
target_include_directories(lamina_core INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                 $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/emitters>)

if(LAMINA_KOKKOS)
  if(NOT TARGET Kokkos::kokkos)
    find_package(Kokkos CONFIG QUIET)
  endif()
  if(NOT TARGET Kokkos::kokkos)
    message(FATAL_ERROR "Kokkos was not found. Run scripts/setup, set Kokkos_ROOT, or pass -DLAMINA_KOKKOS=OFF.")
  endif()
  lamina_add_component(kokkos lamina::core Kokkos::kokkos)
endif()

if(LAMINA_OPENCL)
  if(NOT TARGET OpenCL::OpenCL)
    find_package(OpenCL QUIET)
  endif()
  if(NOT TARGET OpenCL::OpenCL)
    message(FATAL_ERROR "OpenCL was not found. Run scripts/setup, set OpenCL_ROOT, or pass -DLAMINA_OPENCL=OFF.")
  endif()
  lamina_add_component(opencl lamina::core OpenCL::OpenCL)
endif()

if(LAMINA_INSTALL)
  include(scripts/cmake/install.cmake)
endif()

if(LAMINA_BUILD_TESTS OR LAMINA_BUILD_EXAMPLES OR LAMINA_BUILD_BENCHMARKS)
  include(scripts/cmake/development.cmake)
endif()
if(LAMINA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LAMINA_BUILD_EXAMPLES)
  lamina_add_folders(examples)
endif()
if(LAMINA_BUILD_BENCHMARKS)
  lamina_add_folders(bench)
endif()
