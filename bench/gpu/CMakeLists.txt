if(TARGET bench_calls_gpu)
  lamina_add_bench_library(bench_gpu gpu contraction_layers.cpp launch_overhead.cpp row_layers.cpp)
  lamina_only_checked_when_strict(bench_gpu)
endif()
