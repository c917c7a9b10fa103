if(NOT LAMINA_KOKKOS)
  return()
endif()
find_package(benchmark CONFIG QUIET)
find_package(Eigen3 3.4 CONFIG QUIET)
find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT (benchmark_FOUND AND Eigen3_FOUND AND OpenMP_CXX_FOUND))
  lamina_skip("the CPU benchmark" "Google Benchmark, Eigen or OpenMP")
  return()
endif()

add_executable(bench_cpu allocations.cpp contractions.cpp eigen.cpp limits.cpp main.cpp maps_and_rows.cpp
                         problems.cpp table_loop.cpp)
target_link_libraries(bench_cpu PRIVATE lamina::kokkos benchmark::benchmark Eigen3::Eigen OpenMP::OpenMP_CXX)
target_compile_definitions(bench_cpu PRIVATE
                           BENCH_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

# Never built: compile_time.py takes its command from compile_commands.json.
add_library(bench_compiled_layers OBJECT EXCLUDE_FROM_ALL compiled_layers.cpp)
target_link_libraries(bench_compiled_layers PRIVATE lamina::kokkos)

# oneDNN is optional. The one that scripts/bench installs from conda-forge comes before the system's.
set(prefix ${PROJECT_SOURCE_DIR}/.deps/onednn)
find_path(onednn_headers oneapi/dnnl/dnnl.hpp HINTS ${prefix}/include NO_CACHE)
find_library(onednn_library dnnl HINTS ${prefix}/lib NO_CACHE)
if(onednn_headers AND onednn_library)
  cmake_path(GET onednn_library PARENT_PATH onednn_folder)
  target_sources(bench_cpu PRIVATE onednn.cpp)
  target_compile_definitions(bench_cpu PRIVATE BENCH_ONEDNN)
  target_include_directories(bench_cpu SYSTEM PRIVATE ${onednn_headers})
  # By folder and name, so that the linker also takes the newer C++ library that lies beside it.
  target_link_options(bench_cpu PRIVATE -L${onednn_folder} LINKER:-rpath,${onednn_folder})
  target_link_libraries(bench_cpu PRIVATE dnnl)
endif()

# Lamina's routes and the peers' are checked before they are timed, so one round of the small rows is a test.
lamina_add_test_command(bench_cpu_checks ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/bench/common
                        python3 ${CMAKE_CURRENT_SOURCE_DIR}/run.py --build ${PROJECT_BINARY_DIR} --rounds 1
                        --json ${CMAKE_CURRENT_BINARY_DIR}/checks.json --filter "launch|prepared|400×120|65536×10")
