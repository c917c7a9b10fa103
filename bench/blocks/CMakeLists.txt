# The backends are those of examples/, which is read first.
find_package(benchmark CONFIG QUIET)
if(TARGET example_backends AND benchmark_FOUND)
  add_executable(bench_blocks main.cpp)
  target_include_directories(bench_blocks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(bench_blocks PRIVATE example_backends benchmark::benchmark)
  lamina_only_checked_when_strict(bench_blocks)
endif()
