if(NOT LAMINA_KOKKOS)
  return()
endif()

add_executable(stock_layers stock_layers.cpp)
target_link_libraries(stock_layers PRIVATE lamina::kokkos)
target_compile_options(stock_layers PRIVATE -O0)
lamina_add_test_command(stock_layers stock_layers)
