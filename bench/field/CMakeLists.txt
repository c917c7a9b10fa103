set(families attention masks rows several_outputs short_rows layout gathers windows products int4 one_row small_products
             pairs double_functions gradients)

# A library for each family and device, which run.py builds when a row needs it.
foreach(device gpu cpu)
  if(TARGET bench_calls_${device})
    foreach(family IN LISTS families)
      lamina_add_bench_library(bench_field_${device}_${family} ${device} ${family}.cpp)
      set_target_properties(bench_field_${device}_${family} PROPERTIES EXCLUDE_FROM_ALL ON)
    endforeach()
  endif()
endforeach()

# Those take minutes. A whole build compiles every layer once in the cheapest way, and one family for Kokkos.
if(TARGET bench_calls_gpu)
  list(TRANSFORM families APPEND .cpp OUTPUT_VARIABLE sources)
  add_library(bench_field_checked OBJECT ${sources})
  target_link_libraries(bench_field_checked PRIVATE bench_calls_gpu)
  target_compile_options(bench_field_checked PRIVATE -O0)
  set_target_properties(bench_field_checked PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
if(TARGET bench_calls_cpu)
  set_target_properties(bench_field_cpu_gathers PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()
