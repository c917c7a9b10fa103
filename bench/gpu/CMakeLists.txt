if(NOT LAMINA_OPENCL)
  return()
endif()

add_library(bench_gpu MODULE library.cpp contraction_layers.cpp row_layers.cpp)
target_link_libraries(bench_gpu PRIVATE lamina::opencl)
set_target_properties(bench_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_compile_definitions(bench_gpu PRIVATE CL_HPP_ENABLE_EXCEPTIONS)
