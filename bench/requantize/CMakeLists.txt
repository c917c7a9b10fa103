# The backends are those of examples/, which is read first.
find_package(benchmark CONFIG QUIET)
if(TARGET example_backends AND benchmark_FOUND)
  add_executable(bench_requantize main.cpp)
  target_link_libraries(bench_requantize PRIVATE example_backends benchmark::benchmark)
  lamina_only_checked_when_strict(bench_requantize)
  # Each of its twelve layers takes seconds to compile, and the conformance tests have their like.
  target_compile_definitions(bench_requantize PRIVATE $<$<BOOL:${LAMINA_STRICT}>:BENCH_ONLY_CHECKED>)
endif()
