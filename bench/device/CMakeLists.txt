if(NOT "CUDA" IN_LIST Kokkos_DEVICES)
  return()
endif()

# Kokkos hands C++ files to nvcc.
set_source_files_properties(main.cu PROPERTIES LANGUAGE CXX)
add_executable(bench_device main.cu)
target_link_libraries(bench_device PRIVATE lamina::kokkos)
