# Flags and functions for Lamina's own tests, examples and benchmarks. None of it reaches a user.

set(LAMINA_ARCH native CACHE STRING "The -march of Lamina's own programs; empty for the compiler's default")
option(LAMINA_STRICT "Make warnings, and parts skipped for a missing package, errors" OFF)
option(LAMINA_SANITIZE "Build Lamina's own programs with AddressSanitizer and UBSan" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${LAMINA_STRICT}>:-Werror>)
if(LAMINA_ARCH)
  # A target's own -march comes later on the command line, and wins.
  add_compile_options(-march=${LAMINA_ARCH})
endif()
if(LAMINA_KOKKOS AND Kokkos_VERSION VERSION_LESS 4)
  # Kokkos 3 relies on the standard headers of g++ 12 and older to bring this one in.
  add_compile_options("SHELL:-include cstdint")
endif()
if(LAMINA_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  # Checks that are calls find the same faults, and compile sooner.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fsanitize-address-outline-instrumentation>)
  add_link_options(-fsanitize=address,undefined)
endif()

# Adds each folder under `parent` that has a CMakeLists.txt.
function(lamina_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# For files in which nothing is hot, and whose option parser, JSON or assertions take long to optimise.
function(lamina_cold_sources)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0)
endfunction()

# For a benchmark that the strict build compiles but never runs.
function(lamina_only_checked_when_strict target)
  if(LAMINA_STRICT)
    target_compile_options(${target} PRIVATE -O0)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  endif()
endfunction()

# For a folder's example whose test needs a model. Only CI runs that, so scripts/test need not build it.
macro(lamina_not_built_for_tests)
  if(LAMINA_BUILD_TESTS AND NOT LAMINA_STRICT)
    set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endmacro()

# Reports a part that is left out for want of a package.
function(lamina_skip part missing)
  if(LAMINA_STRICT)
    message(FATAL_ERROR "${part} needs ${missing}, which was not found")
  endif()
  message(STATUS "Skipping ${part}: ${missing} was not found")
endfunction()

# lamina_add_test_command(NAME COMMAND...): a test, run in the environment that all tests share.
function(lamina_add_test_command name)
  if(NOT LAMINA_BUILD_TESTS)
    return()
  endif()
  add_test(NAME ${name} COMMAND ${ARGN})
  # Tests run side by side, so their threads must neither spin nor be pinned to the same cores.
  set(environment OMP_PROC_BIND=false OMP_WAIT_POLICY=passive UBSAN_OPTIONS=print_stacktrace=1
                  LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/scripts/cmake/leaks.supp:print_suppressions=0)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900)
endfunction()

# lamina_add_test(NAME SOURCES file... [LIBRARIES target...] [OWN_MAIN]): a GoogleTest program, as one test.
function(lamina_add_test name)
  if(NOT LAMINA_BUILD_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 test "OWN_MAIN" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE lamina::core ${test_LIBRARIES} GTest::gmock GTest::gtest)
  if(NOT test_OWN_MAIN)
    target_link_libraries(${name} PRIVATE GTest::gtest_main)
  endif()
  lamina_add_test_command(${name} ${name} --gtest_brief=1)
  # These build many kernels and run each briefly, so PoCL need not optimise them.
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT POCL_WORK_GROUP_METHOD=loops
                                                        POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable)
endfunction()

if(LAMINA_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()
